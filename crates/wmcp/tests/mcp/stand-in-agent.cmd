@node "%~dp0stand-in-agent.mjs" %*
