// Testserver is an MCP server for grit's tests. It is written against the raw
// stream, so that it can misbehave on request, and it checks nothing.
//
// Each line that it receives is appended to the file named by -log. Tools:
//
//	read    {path}                 the file's text
//	write   {path, content}        writes the file, making its folders
//	remove  {path}                 removes the file or folder
//	echo    {...}                  its arguments, as text
//	env     {name}                 an environment variable
//	sh      {script}               the output of sh -c
//	raw     {lines}                prints each line as it is, with $ID replaced
//	big     {bytes}                that many bytes of text
//	stderr  {text, bytes}          writes text, then that many bytes, on stderr
//	meet    {count}                answers once that many meet calls are in flight
//	close   {}                     closes stdout, and lives on
//	exit    {status}               exits
//
// Any tool first waits for the file named by its "await" argument to exist, and
// never answers if "silent" is true. Given an "ahead" argument, it answers with
// that result before all else, as a task does. A tool of any other name is echo.
//
// With -tools, tools/list returns that file as its result. subscriptions/listen
// is acknowledged, and stays open. Any other request is answered with its params'
// "reply", or {}; or not at all, if their "silent" is true.
package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name            string
		URI             string
		ProtocolVersion string
		Arguments       json.RawMessage
		Reply           json.RawMessage
		Silent          bool
	}
}

type arguments struct {
	Path, Content, Name, Script, Text, Await string
	Lines                                    []string
	Bytes, Count, Status                     int
	Silent                                   bool
	Ahead                                    json.RawMessage
}

type server struct {
	toolsFile string

	mu      sync.Mutex // guards stdout and waiting
	waiting []json.RawMessage
}

func main() {
	var s server
	logFile := flag.String("log", os.DevNull, "append each line received to this `file`")
	flag.StringVar(&s.toolsFile, "tools", "", "answer tools/list from this `file`")
	flag.Parse()
	log, err := os.OpenFile(*logFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	var running sync.WaitGroup
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			break
		}
		_, _ = log.Write(line)
		var r request
		if json.Unmarshal(line, &r) == nil && r.Method != "" && r.ID != nil {
			running.Go(func() { s.serve(r) })
		}
	}
	running.Wait()
}

func (s *server) print(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Println(line)
}

func (s *server) reply(id json.RawMessage, result string) {
	s.print(`{"jsonrpc":"2.0","id":` + string(id) + `,"result":` + result + `}`)
}

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

func (s *server) serve(r request) {
	switch r.Method {
	case "initialize":
		s.reply(r.ID, `{"protocolVersion":`+quote(r.Params.ProtocolVersion)+
			`,"capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"testserver","version":"1"}}`)
	case "server/discover":
		s.print(`{"jsonrpc":"2.0","id":` + string(r.ID) + `,"error":{"code":-32601,"message":"method not found"}}`)
	case "tools/list":
		s.reply(r.ID, s.list())
	case "resources/read":
		data, _ := os.ReadFile(strings.TrimPrefix(r.Params.URI, "file://"))
		s.reply(r.ID, `{"contents":[{"uri":`+quote(r.Params.URI)+`,"text":`+quote(string(data))+`}]}`)
	case "tools/call":
		s.call(r)
	case "subscriptions/listen":
		s.print(`{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":` + string(r.ID) + `}}}`)
	default:
		if !r.Params.Silent {
			s.reply(r.ID, cmp.Or(string(r.Params.Reply), "{}"))
		}
	}
}

func (s *server) list() string {
	if data, err := os.ReadFile(s.toolsFile); err == nil {
		return strings.NewReplacer("\n", "", "\r", "").Replace(string(data))
	}
	var tools []string
	for name := range strings.FieldsSeq("read write remove echo env sh raw big stderr meet close exit") {
		tools = append(tools, `{"name":"`+name+`","inputSchema":{"type":"object"}}`)
	}
	return `{"tools":[` + strings.Join(tools, ",") + `]}`
}

func (s *server) call(r request) {
	var a arguments
	_ = json.Unmarshal(r.Params.Arguments, &a) // a field of the wrong type stays empty
	if a.Ahead != nil {
		s.reply(r.ID, string(a.Ahead))
		a.Silent = true
	}
	for a.Await != "" {
		if _, err := os.Stat(a.Await); err == nil {
			break
		}
		time.Sleep(2 * time.Millisecond)
	}
	var out []byte
	var err error
	switch r.Params.Name {
	case "read":
		out, err = os.ReadFile(a.Path)
	case "write":
		err = os.MkdirAll(filepath.Dir(a.Path), 0o755)
		if err == nil {
			out, err = []byte("written"), os.WriteFile(a.Path, []byte(a.Content), 0o644)
		}
	case "remove":
		out, err = []byte("removed"), os.RemoveAll(a.Path)
	case "env":
		out = []byte(os.Getenv(a.Name))
	case "sh":
		out, err = exec.Command("sh", "-c", a.Script).CombinedOutput()
	case "big":
		out = []byte(strings.Repeat("x", a.Bytes))
	case "stderr":
		fmt.Fprint(os.Stderr, a.Text, strings.Repeat("e", a.Bytes))
	case "raw":
		for _, line := range a.Lines {
			s.print(strings.ReplaceAll(line, "$ID", string(r.ID)))
		}
		return
	case "meet":
		s.meet(r.ID, a.Count)
		return
	case "close":
		os.Stdout.Close()
		time.Sleep(time.Minute)
	case "exit":
		os.Exit(a.Status)
	default:
		out = r.Params.Arguments
	}
	switch {
	case a.Silent:
	case err != nil:
		s.reply(r.ID, `{"content":[{"type":"text","text":`+quote(string(out)+err.Error())+`}],"isError":true}`)
	default:
		s.reply(r.ID, `{"content":[{"type":"text","text":`+quote(string(out))+`}]}`)
	}
}

func (s *server) meet(id json.RawMessage, count int) {
	s.mu.Lock()
	s.waiting = append(s.waiting, id)
	var met []json.RawMessage
	if len(s.waiting) == count {
		met, s.waiting = s.waiting, nil
	}
	s.mu.Unlock()
	for _, id := range met {
		s.reply(id, `{"content":[]}`)
	}
}
