package report_test

import (
	"bufio"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var pictures = flag.String("pictures", "", "keep screenshots and a printed page in this `folder`")

// A browser is one tab of a headless Chromium, driven over a pipe by its DevTools protocol.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	sent     int
	loaded   bool

	complaints []string // what the console was told, and exceptions
	requests   []string
}

func newBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not installed")
	}
	b := &browser{t: t}
	b.must(err)
	theirCommands, commands, err := os.Pipe()
	b.must(err)
	replies, theirReplies, err := os.Pipe()
	b.must(err)
	home, err := os.MkdirTemp("", "grit-browser-")
	b.must(err)
	// No name resolves, so that neither the page nor the browser itself can reach a host.
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--disable-component-update", "--no-first-run", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+home, "about:blank")
	cmd.Env, cmd.ExtraFiles = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}, []*os.File{theirCommands, theirReplies}
	b.must(cmd.Start())
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		commands.Close() // which makes the browser end
		cmd.Wait()
		replies.Close()
		os.RemoveAll(home)
	})
	b.must(replies.SetReadDeadline(time.Now().Add(5 * time.Minute)))
	b.commands, b.replies = commands, bufio.NewReader(replies)

	target := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"flatten":true,"targetId":"`+target+`"}`).SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", `{}`)
	}
	return b
}

func (b *browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// A reply has the fields of each result that these tests read.
type reply struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value json.RawMessage }
	ExceptionDetails    json.RawMessage
}

type message struct {
	ID        int             `json:"id,omitempty"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method,omitempty"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    *reply          `json:"result,omitempty"`
	Error     json.RawMessage `json:"error,omitempty"`
}

func (b *browser) receive() (m message) {
	b.t.Helper()
	data, err := b.replies.ReadBytes(0)
	b.must(err)
	b.must(json.Unmarshal(data[:len(data)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Page.javascriptDialogOpening":
		b.complaints = append(b.complaints, string(m.Params))
	case "Network.requestWillBeSent":
		var sent struct{ Request struct{ URL string } }
		b.must(json.Unmarshal(m.Params, &sent))
		if !strings.HasPrefix(sent.Request.URL, "data:") {
			b.requests = append(b.requests, sent.Request.URL)
		}
	}
	return m
}

func (b *browser) call(method, params string) *reply {
	b.t.Helper()
	b.sent++
	data, err := json.Marshal(message{ID: b.sent, SessionID: b.session, Method: method, Params: json.RawMessage(params)})
	b.must(err)
	_, err = b.commands.Write(append(data, 0))
	b.must(err)
	for {
		m := b.receive()
		switch {
		case m.ID != b.sent:
		case m.Error != nil || m.Result.ExceptionDetails != nil:
			b.t.Fatalf("%s %s: %s %+v", method, params, m.Error, m.Result)
		default:
			return m.Result
		}
	}
}

func quoted(s string) string {
	data, _ := json.Marshal(s)
	return string(data)
}

func (b *browser) open(path string) {
	b.loaded = false
	b.call("Page.navigate", `{"url":`+quoted("file://"+path)+`}`)
	for !b.loaded {
		b.receive()
	}
}

// value returns the JSON of an expression.
func (b *browser) value(expression string) string {
	b.t.Helper()
	return string(b.call("Runtime.evaluate", `{"returnByValue":true,"expression":`+quoted(expression)+`}`).Result.Value)
}

func (b *browser) want(expression, want string) {
	b.t.Helper()
	if got := b.value(expression); got != want {
		b.t.Errorf("%s is %s, want %s", expression, got, want)
	}
}

func (b *browser) press(key, code, text string) {
	params := `,"key":"` + key + `","windowsVirtualKeyCode":` + code + `,"text":` + quoted(text) + `}`
	b.call("Input.dispatchKeyEvent", `{"type":"keyDown"`+params)
	b.call("Input.dispatchKeyEvent", `{"type":"keyUp"`+params)
}

// keep saves what a command returns, if pictures were asked for.
func (b *browser) keep(name, method, params string) {
	if *pictures != "" {
		b.must(os.WriteFile(filepath.Join(*pictures, name), b.call(method, params).Data, 0o644))
	}
}

func (b *browser) screenshot(name string) { b.keep(name+".png", "Page.captureScreenshot", `{}`) }
