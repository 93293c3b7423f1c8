// The one list of platforms, for the launcher, the packing script and the release workflow.

/**
 * @typedef {object} Platform
 * @property {string} name Of its npm package.
 * @property {string} os As `process.platform`.
 * @property {string[]} cpu As `process.arch`.
 * @property {string} runner The GitHub runner that builds and tests it.
 * @property {string} [image] The container that it is built in, for an old glibc.
 */

/** @type {Platform[]} */
export const PLATFORMS = [
  {
    name: "wmcp-cli-linux-x64",
    os: "linux",
    cpu: ["x64"],
    runner: "ubuntu-24.04",
    image: "quay.io/pypa/manylinux_2_28_x86_64",
  },
  {
    name: "wmcp-cli-linux-arm64",
    os: "linux",
    cpu: ["arm64"],
    runner: "ubuntu-24.04-arm",
    image: "quay.io/pypa/manylinux_2_28_aarch64",
  },
  { name: "wmcp-cli-darwin-arm64", os: "darwin", cpu: ["arm64"], runner: "macos-26" },
  { name: "wmcp-cli-darwin-x64", os: "darwin", cpu: ["x64"], runner: "macos-26-intel" },
  // Windows 11 on Arm emulates x64.
  { name: "wmcp-cli-win32-x64", os: "win32", cpu: ["x64", "arm64"], runner: "windows-2025" },
];

export function ownPlatform() {
  return PLATFORMS.find(({ os, cpu }) => os === process.platform && cpu.includes(process.arch));
}

/**
 * Where the binary is in a platform's package.
 * @param {Platform} platform
 */
export function binaryIn(platform) {
  return platform.os === "win32" ? "bin/wmcp.exe" : "bin/wmcp";
}
