package otlp

import (
	"bytes"
	"slices"

	"github.com/grit-mcp/grit/ledger"
)

const (
	maxSpans = 2048
	// maxBytes leaves room for the resource below 1 MiB, where many proxies stop.
	maxBytes = 900 << 10
)

// A batch is the spans that wait to be sent.
type batch struct {
	encoder
	spans []queued
}

type queued struct {
	end    int // in the buffer
	cursor ledger.Cursor
	isCall bool
}

func (b *batch) add(item ledger.Item, content mask) {
	if b.item(item, content) {
		isCall := item.Entry != nil && item.Entry.Kind != ledger.KindPrompt && item.Update == 0
		b.spans = append(b.spans, queued{len(b.buf), item.Cursor, isCall})
	}
}

// fit returns how many spans go in a request of at most so many bytes. One always does.
func (b *batch) fit(limit int) int {
	over := slices.IndexFunc(b.spans, func(q queued) bool { return q.end > limit })
	if over < 0 {
		return len(b.spans)
	}
	return max(over, 1)
}

// request returns the body for the first n spans. It is a copy, since net/http may go on reading it after an early answer.
func (b *batch) request(start []byte, n int) []byte {
	spans := bytes.TrimPrefix(b.buf[:b.spans[n-1].end], []byte(","))
	return slices.Concat(start, spans, []byte(requestEnd))
}

// drop takes out the first n spans.
func (b *batch) drop(n int) {
	size := b.spans[n-1].end
	b.buf, b.spans = slices.Delete(b.buf, 0, size), slices.Delete(b.spans, 0, n)
	for i := range b.spans {
		b.spans[i].end -= size
	}
}
