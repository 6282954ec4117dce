package dial

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

const (
	maxLine = 64 << 20

	// go-sdk cannot tell an empty cursor from none, so it is shown this one instead.
	emptyCursor = `"grit/empty-cursor"`

	// go-sdk has no field for this capability of revision 2025-11-25.
	tasks = `"tasks":{"list":{},"cancel":{},"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}},`
)

// A transport differs from go-sdk's own in that it survives the banners that
// servers print on stdout, fills the two gaps above, and outlasts its
// connections, so that a refused handshake can be followed by another.
type transport struct {
	writing  sync.Mutex
	w        io.Writer
	incoming chan jsonrpc.Message
	err      error // why incoming is closed
	stopped  chan struct{}
	stop     func() error
}

func newTransport(r io.Reader, w io.WriteCloser) *transport {
	t := &transport{w: w, incoming: make(chan jsonrpc.Message), stopped: make(chan struct{})}
	t.stop = sync.OnceValue(func() error {
		close(t.stopped)
		return w.Close()
	})
	go t.scan(r)
	return t
}

// scan reads on after stop, so that the server never blocks on its last words.
func (t *transport) scan(r io.Reader) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		if message, err := jsonrpc.DecodeMessage(bytes.Clone(lines.Bytes())); err == nil {
			select {
			case t.incoming <- message:
			case <-t.stopped:
			}
		}
	}
	t.err = cmp.Or(lines.Err(), io.EOF)
	close(t.incoming)
}

func (t *transport) Connect(context.Context) (mcp.Connection, error) {
	closed := make(chan struct{})
	return &connection{t, closed, sync.OnceFunc(func() { close(closed) })}, nil
}

type connection struct {
	*transport
	closed chan struct{}
	close  func()
}

func (c *connection) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, ok := <-c.incoming:
		if !ok {
			return nil, c.err
		}
		if reply, ok := message.(*jsonrpc.Response); ok {
			reply.Result = replace(reply.Result, "nextCursor", `""`, emptyCursor)
		}
		return message, nil
	case <-c.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *connection) Write(_ context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); ok {
		if request.Method == "initialize" {
			request.Params = replace(request.Params, "capabilities", "{", "{"+tasks)
		}
		request.Params = replace(request.Params, "cursor", emptyCursor, `""`)
	}
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_, err = c.w.Write(append(line, '\n'))
	return err
}

func (c *connection) Close() error    { c.close(); return nil }
func (*connection) SessionID() string { return "" }

// replace changes the start of the value of object's member key, if it starts with old.
func replace(object []byte, key, old, with string) []byte {
	if !bytes.HasPrefix(object, []byte("{")) {
		return object
	}
	value := rawjson.Of(object).Get(key)
	if !bytes.HasPrefix(value.Bytes(), []byte(old)) {
		return object
	}
	return rawjson.Splice(object, []rawjson.Edit{{Start: value.Start, End: value.Start + len(old), With: []byte(with)}})
}
