package undo

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func copyGoSource(dir string) error {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	return os.CopyFS(dir, os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src")))
}

// generate makes 1,000 folders of 100 files, all different, from 200 bytes to 2 KB.
func generate(dir string) error {
	for i := range 100_000 {
		folder := filepath.Join(dir, fmt.Sprintf("d%02d/d%d", i/1000, i/100%10))
		if i%100 == 0 {
			if err := os.MkdirAll(folder, 0o755); err != nil {
				return err
			}
		}
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprintf("file%d.go", i)), []byte(source(uint64(i), 200+i*7919%1800, 0)), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func oneLargeFile(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(dir, "large.bin"))
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, rand.NewChaCha8([32]byte{}), 1e9)
	return errors.Join(err, f.Close())
}

// source returns text that compresses about as well as code does. Only its first line depends on version.
func source(seed uint64, size, version int) string {
	words := strings.Fields("count index buffer result reader writer offset length record parent folder limit total state value name")
	random := rand.New(rand.NewPCG(seed, 1))
	word := func() string { return words[random.IntN(len(words))] }
	var text strings.Builder
	fmt.Fprintf(&text, "// version %06d\n", version)
	for text.Len() < size {
		fmt.Fprintf(&text, "\t%s%d := %s.%s(%s, %d)\n", word(), random.IntN(100), word(), word(), word(), random.IntN(10000))
	}
	return text.String()[:size]
}
