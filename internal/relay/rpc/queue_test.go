package rpc

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

func TestQueueKeepsOrderForASlowReader(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	q := NewQueue(w)
	var want strings.Builder
	var line []byte // reused, as a Reader's buffer is
	for i := 0; !q.Full(); i++ {
		line = fmt.Appendf(line[:0], "%999d", i)
		fmt.Fprintf(&want, "%s\n", line)
		q.Send(line)
		if size := map[int]int{1: 10, 2: 2 * longLine, 200: 10}[i]; size > 0 {
			piece := strings.Repeat("p", size)
			fmt.Fprintf(&want, "<%s>\n", piece)
			q.Give([]byte("<"), []byte(piece), nil, []byte(">"))
		}
	}
	got := make([]byte, want.Len())
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want.String() {
		t.Fatalf("the lines changed on their way (%v)", err)
	}
	q.Wait()
	<-q.Flushed()

	r.Close()
	q.Send(line)
	<-q.Broken()
}
