package text

import (
	"encoding/json"
	"testing"
)

func TestEscape(t *testing.T) {
	const in, want = "é\x1b[2J\n\u009b\u202e\xff\t👩\u200d💻", `é\x1b[2J\n\u009b\u202e\xff` + "\t👩\u200d💻"
	if got := Escape(in); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEscapeJSONKeepsTheMeaning(t *testing.T) {
	const text = "é\u009b\U000e0041"
	escaped := EscapeJSON(`"` + text + `"`)
	var got string
	if err := json.Unmarshal([]byte(escaped), &got); err != nil || got != text || Escape(escaped) != escaped {
		t.Errorf("%q decodes to %q, %v", escaped, got, err)
	}
}
