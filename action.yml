name: wmcp audit
description: Proves what the WebMCP tools of a page accept and do, and reports it in the job summary and in code scanning
branding:
  icon: check-circle
  color: blue

inputs:
  target:
    description: Pages, one to a line, each a URL, a folder or an HTML file. Without one, `targets` in wmcp.toml
    default: ""
  fail-on:
    description: The least severity that fails the job (error, warning, info or never)
    default: error
  args:
    description: More flags for `wmcp audit`, separated by spaces
    default: ""
  output-dir:
    description: The folder for audit.json, .xml, .sarif, .md and .html
    default: wmcp-results
  upload-sarif:
    description: Whether to send the findings to code scanning, which needs the permission `security-events`, and `actions` in a private repository
    default: "true"

outputs:
  exit-code:
    description: 0 passed, 1 the site failed, 2 could not tell
    value: ${{ steps.audit.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Install wmcp
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/scripts/action-install.sh"'

    - name: Audit
      id: audit
      shell: bash
      env:
        TARGETS: ${{ inputs.target }}
        FAIL_ON: ${{ inputs.fail-on }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.output-dir }}
      run: |
        read -r -d '' -a flags <<<"$ARGS" || true
        IFS=$'\n' read -r -d '' -a targets <<<"$TARGETS" || true
        for format in json xml sarif md html; do
          rm -f "$OUT/audit.$format"
          flags+=(--report "$OUT/audit.$format")
        done
        code=0
        wmcp audit --fail-on "$FAIL_ON" "${flags[@]}" -- "${targets[@]}" || code=$?
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        if [ -f "$OUT/audit.md" ]; then cat "$OUT/audit.md" >>"$GITHUB_STEP_SUMMARY"; fi

    # An audit that could not tell would close the alerts that it did not reach.
    - name: Upload SARIF
      if: inputs.upload-sarif == 'true' && steps.audit.outputs.exit-code != '2'
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ inputs.output-dir }}/audit.sarif
        category: wmcp

    - name: Pass or fail
      shell: bash
      env:
        CODE: ${{ steps.audit.outputs.exit-code }}
      run: exit "$CODE"
