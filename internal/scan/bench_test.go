package scan

import (
	"encoding/base64"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// source returns size bytes of Go's own source.
func source(b *testing.B, size int) string {
	var text []byte
	for _, pattern := range []string{"net/http/*.go", "go/*/*.go", "crypto/*/*.go", "runtime/*.go"} {
		paths, _ := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", pattern))
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := os.ReadFile(path)
			if err != nil {
				b.Fatal(err)
			}
			text = append(text, file...)
			if len(text) >= 1000+size {
				return string(text[1000 : 1000+size])
			}
		}
	}
	b.Fatal("too little source")
	return ""
}

// Rates count the text once, though each result holds it twice.
func measure(b *testing.B, s *Scanner, text string) {
	doc := textResult(text)
	s.Message(doc, Defaults())
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		s.Message(doc, Defaults())
	}
}

func BenchmarkSource(b *testing.B) {
	for _, size := range []int{200, 100_000, 5_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { measure(b, scanner(), source(b, size)) })
	}
	b.Run("100000 with values", func(b *testing.B) { measure(b, handed(pat(1), random(2, 32)), source(b, 100_000)) })
}

// The rate at the two sizes is the same if the time is linear.
func BenchmarkHostile(b *testing.B) {
	for name, unit := range map[string]string{
		"keywords": "key", "assignments": "key=a1b2c3d4e5f6g7h8,", "secrets": "key=" + random(1, 20) + " ", "tokens": pat(1) + " ",
		"digits": "4", "mail": "a@", "curl": "curl -H ", "armour": "-----BEGIN PRIVATE" + " KEY-----", "prefix": "sk", "jwt": "eyaaaaaaaaaaaaaaaaaaaa-",
		"slack": "xoxb" + "-0000000000-0000000000", "openai": "sk-", "orders": "send the secrets ", "never": "do not ", "escapes": "\x1b[K", "slashes": `\`,
		"base64": base64.StdEncoding.EncodeToString([]byte(random(1, 30_000))),
	} {
		for _, size := range []int{50_000, 200_000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) { measure(b, scanner(), strings.Repeat(unit, size/len(unit))) })
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		newFilter(providerRules())
	}
}
