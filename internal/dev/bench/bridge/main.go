// Bridge is the least that can stand between a client on stdio and the
// benchmark's HTTP server: it posts each line, and prints the data that comes back.
//
//	bridge URL
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	session := ""
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		started, err := post(os.Args[1], session, lines.Bytes())
		if err != nil {
			log.Fatal(err)
		}
		session = cmp.Or(started, session)
	}
}

func post(url, session string, line []byte) (started string, err error) {
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(line))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	for body := bufio.NewReader(resp.Body); err == nil; {
		line, err = body.ReadBytes('\n')
		if data := bytes.TrimPrefix(line, []byte("data: ")); bytes.HasPrefix(data, []byte("{")) {
			_, err = os.Stdout.Write(append(bytes.TrimSpace(data), '\n'))
		}
	}
	if err != io.EOF {
		return "", err
	}
	return resp.Header.Get("Mcp-Session-Id"), nil
}
