package patch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/ascii85"
	"fmt"
	"io"
	"strings"
	"testing"
)

// A binary patch names both versions as git does, and decodes to the new one and then the old.
// One that is not whole has no content at all.
func FuzzBinaryPatch(f *testing.F) {
	var noise []byte
	for i := range 12 {
		sum := sha1.Sum([]byte{byte(i)})
		noise = append(noise, sum[:]...)
	}
	f.Add("\x00", string(noise), true)
	f.Add("", "\x00\xff\xff\xff\xff", false)
	f.Add("\x00"+secret, "text\n", true)
	f.Fuzz(func(t *testing.T, before, after string, existed bool) {
		old, oldID := Version{}, strings.Repeat("0", 40)
		if existed {
			old, oldID = Version{Exists: true, Content: before}, objectID(before)
		}
		for _, file := range Compare("f", old, Version{Exists: true, Content: after}, oneSecret{}) {
			patch := file.Patch()
			header, body, hasContent := strings.Cut(patch, "\nGIT binary patch\n")
			if hasContent != (file.Binary && !strings.Contains(old.Content+"\n"+after, secret)) {
				t.Fatalf("the change from %q to %q is written as %q", old.Content, after, patch)
			}
			if !hasContent {
				continue
			}
			if !strings.HasSuffix(header, "\nindex "+oldID+".."+objectID(after)) {
				t.Fatalf("%q names other objects", header)
			}
			forward, body := readLiteral(t, body)
			reverse, body := readLiteral(t, body)
			if forward != after || reverse != old.Content || body != "" {
				t.Fatalf("%q decodes to %q and %q, and leaves %q", patch, forward, reverse, body)
			}
		}
	})
}

func objectID(content string) string {
	return fmt.Sprintf("%x", sha1.Sum([]byte(fmt.Sprint("blob ", len(content), "\x00", content))))
}

// readLiteral decodes one half of a binary patch. git's base 85 is Ascii85 with other digits.
func readLiteral(t *testing.T, body string) (content, rest string) {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	literal, rest, ended := strings.Cut(body, "\n\n")
	rows := strings.Split(literal, "\n")
	var deflated bytes.Buffer
	for _, row := range rows[1:] {
		length := strings.IndexByte(digits, row[0]) - 9 // A is 1, and z is 52.
		if length < 1 || length > 52 || len(row)-1 != (length+3)/4*5 {
			t.Fatalf("the line %q has the wrong length", row)
		}
		standard := strings.Map(func(r rune) rune { return '!' + rune(strings.Index(digits, string(r))) }, row[1:])
		if _, err := io.CopyN(&deflated, ascii85.NewDecoder(strings.NewReader(standard)), int64(length)); err != nil {
			t.Fatalf("%q: %v", row, err)
		}
	}
	z, err := zlib.NewReader(&deflated)
	if err != nil {
		t.Fatal(err)
	}
	inflated, err := io.ReadAll(z)
	if err != nil || !ended || deflated.Len() > 0 || rows[0] != fmt.Sprint("literal ", len(inflated)) {
		t.Fatalf("%q is not a literal of %d bytes: %v", literal, len(inflated), err)
	}
	return string(inflated), rest
}
