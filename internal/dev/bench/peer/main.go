// Peer is the two programs that the benchmark compares grit with.
//
//	peer serve FILE    a trivial server: any tool returns a slice of FILE
//	peer relay CMD...  starts CMD, and only copies lines to and from it
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
)

func main() {
	var err error
	if os.Args[1] == "serve" {
		err = serve(os.Args[2])
	} else {
		err = relay(os.Args[2:])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve(corpusFile string) error {
	corpus, err := os.Open(corpusFile)
	if err != nil {
		return err
	}
	out := json.NewEncoder(os.Stdout)
	out.SetEscapeHTML(false)
	for in := json.NewDecoder(os.Stdin); in.More(); {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Arguments struct{ Offset, Length int64 }
			}
		}
		if err := in.Decode(&request); err != nil {
			return err
		}
		switch request.Method {
		case "initialize":
			_, err = fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},`+
				`"serverInfo":{"name":"peer","version":"1"}}}`+"\n", request.ID)
		case "tools/list":
			_, err = fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"read","inputSchema":{"type":"object"}}]}}`+"\n", request.ID)
		case "tools/call":
			text := make([]byte, request.Params.Arguments.Length)
			if _, err = corpus.ReadAt(text, request.Params.Arguments.Offset); err == nil {
				err = out.Encode(reply{"2.0", request.ID, result{[]block{{"text", string(text)}}}})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type reply struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  result          `json:"result"`
}

type result struct {
	Content []block `json:"content"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func relay(command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	toServer, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	fromServer, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		copyLines(toServer, os.Stdin)
		toServer.Close()
	}()
	copyLines(os.Stdout, fromServer)
	return cmd.Wait()
}

func copyLines(w io.Writer, r io.Reader) {
	for lines := bufio.NewReaderSize(r, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if err == nil {
			_, err = w.Write(line)
		}
		if err != nil {
			return
		}
	}
}
