// Package clients runs the real Claude Code, Codex and Gemini CLI against a
// scripted model, with grit's hooks installed. It is run by `make clients`, in a
// network namespace that has only loopback, with an empty home and a dummy key.
package clients
