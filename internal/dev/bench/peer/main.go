// Peer is the two programs that the benchmark compares grit with. Neither
// allocates or encodes anything for a call, so that both are floors.
//
//	peer serve FILE    a server whose every tool returns a slice of FILE, which is the inside of a JSON string
//	peer relay CMD...  starts CMD, and only copies lines to and from it
package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"syscall"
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

func serve(file string) error {
	text, err := mapFile(file)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	return eachLine(os.Stdin, func(request []byte) error {
		id := member(request, `"id":`)
		if id == nil {
			return nil
		}
		// The writer keeps its first error for Flush.
		write := func(s string) { _, _ = out.WriteString(s) }
		write(`{"jsonrpc":"2.0","id":`)
		_, _ = out.Write(id)
		switch string(member(request, `"method":`)) {
		case `"initialize"`:
			write(`,"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"peer","version":"1"}}}` + "\n")
		case `"tools/list"`:
			write(`,"result":{"tools":[{"name":"read","inputSchema":{"type":"object"}}]}}` + "\n")
		default:
			write(`,"result":{"content":[{"type":"text","text":"`)
			_, _ = out.Write(text[number(request, `"offset":`):][:number(request, `"length":`)])
			write(`"}]}}` + "\n")
		}
		return out.Flush()
	})
}

func mapFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
}

// member returns the value after a key. That is enough for the benchmark's own requests.
func member(request []byte, key string) []byte {
	_, rest, found := bytes.Cut(request, []byte(key))
	if !found {
		return nil
	}
	return rest[:bytes.IndexAny(rest, ",}")]
}

func number(request []byte, key string) (n int) {
	for _, digit := range member(request, key) {
		n = 10*n + int(digit-'0')
	}
	return n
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
		_ = copyLines(toServer, os.Stdin) // the server's end tells of a failure
		toServer.Close()
	}()
	return errors.Join(copyLines(os.Stdout, fromServer), cmd.Wait())
}

func copyLines(w io.Writer, r io.Reader) error {
	return eachLine(r, func(line []byte) error {
		_, err := w.Write(line)
		return err
	})
}

// eachLine reads every line into one buffer, which holds the longest that the benchmark sends.
func eachLine(r io.Reader, do func(line []byte) error) error {
	for lines := bufio.NewReaderSize(r, 8<<20); ; {
		line, err := lines.ReadSlice('\n')
		if err == nil {
			err = do(line)
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
