// Declares `document.modelContext`. The declarations are the specification's own, so they cannot clash with
// those of a library that uses them too.

/// <reference types="webmcp-types" preserve="true" />

export {};
