package remote

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestEventsGiveOneMessageALine(t *testing.T) {
	const stream = "\ufeffdata: {\ndata:}\nid: 7\n\n: a comment\nevent: ping\ndata: not for us\n\nretry: 90\nevent: message\ndata:  two\n\nid: 8\n"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			var at position
			got, err := io.ReadAll(newEvents(pace(strings.NewReader(strings.ReplaceAll(stream, "\n", ending))), &at))
			if string(got) != "{\r}\r\n\r\n two\r\n" || err != nil || at != (position{"7", 90 * time.Millisecond}) {
				t.Errorf("with %q: got %q, %v, at %v", ending, got, err, at)
			}
		}
	}
}

func TestAnIDThatNoHeaderCanCarryIsPassedOver(t *testing.T) {
	var at position
	_, err := io.ReadAll(newEvents(strings.NewReader("id: 1\n\nid: 2\x17\n\n"), &at))
	if err != nil || at.lastID != "1" {
		t.Errorf("got %q, %v", at.lastID, err)
	}
}

func TestEndpointRefusesBadInputWithoutQuotingIt(t *testing.T) {
	const local = "http://127.0.0.1/mcp"
	for _, c := range []struct{ url, header, says string }{
		{"http://mcp.invalid/?private", "A: b", "not this machine"},
		{"ftp://localhost/private", "A: b", "not an https address"},
		{"localhost:80/private", "A: b", "not an https address"},
		{"https://me:private@localhost", "A: b", "password"},
		{local, "Bearer private", "a name and a colon"},
		{local, "A: private ${UNSET}", "${UNSET} has no value"},
		{local, "A: ${BROKEN}", "line break"},
		{local, "Idempotency-Key: private", "how messages are carried"},
	} {
		_, err := NewEndpoint(c.url, []string{c.header}, []string{"BROKEN=private\r\nB: c"})
		if err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "private") {
			t.Errorf("%s with %s: %v", c.url, c.header, err)
		}
	}
}
