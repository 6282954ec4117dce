package alarms

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// packages make the second corpus. Between them they have C++, Java, Kotlin,
// Objective-C, JavaScript, TypeScript, Python and Ruby, configuration in five
// formats, and manuals. Several deal with logins, so they name secrets often.
var packages = []struct{ name, version string }{
	{"fastify", "5.2.0"}, {"firebase-tools", "13.29.1"}, {"generator-jhipster", "8.7.3"},
	{"npm", "10.9.2"}, {"react-native", "0.76.5"}, {"serverless", "3.40.0"},
}

// rightly lists the files of the second corpus in which what is masked could be
// a working secret, for all that its text shows. A model labelled them.
var rightly = []string{}

const maxFile = 1 << 20

// secondCorpus returns the distinct text files of the packages, in two halves.
// A folder's files are alike, so they stay together. The rules may be tuned on
// the first half only.
func secondCorpus(tools string) (tuning, heldOut []file, err error) {
	seen := map[[sha256.Size]byte]bool{}
	for _, p := range packages {
		archive, err := fetch(filepath.Join(tools, "corpus"), p.name, p.version)
		if err != nil {
			return nil, nil, err
		}
		files, err := readArchive(archive, p.name)
		if err != nil {
			return nil, nil, fmt.Errorf("reading %s: %w", archive, err)
		}
		for _, f := range files {
			sum := sha256.Sum256(f.text)
			switch {
			case seen[sum]:
			case isHeldOut(f.path):
				heldOut = append(heldOut, f)
			default:
				tuning = append(tuning, f)
			}
			seen[sum] = true
		}
	}
	return tuning, heldOut, nil
}

func isHeldOut(name string) bool { return sha256.Sum256([]byte(path.Dir(name)))[0]&1 == 1 }

// fetch returns the path of a package's archive. Nothing in it is unpacked or run.
func fetch(dir, name, version string) (string, error) {
	archive := filepath.Join(dir, name+"-"+version+".tgz")
	if _, err := os.Stat(archive); err == nil {
		return archive, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	out, err := exec.Command("npm", "pack", "--silent", "--ignore-scripts", "--pack-destination", dir, name+"@"+version).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("npm pack %s@%s: %w\n%s", name, version, err, out)
	}
	return archive, nil
}

func readArchive(archive, name string) (files []file, err error) {
	packed, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	for entries := tar.NewReader(unpacked); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg || header.Size == 0 || header.Size > maxFile {
			continue
		}
		text, err := io.ReadAll(entries)
		if err != nil {
			return nil, err
		}
		if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
			files = append(files, file{name + strings.TrimPrefix(header.Name, "package"), text})
		}
	}
}

// format returns a file's extension, or that of the file which a template makes.
func format(name string) string { return path.Ext(strings.TrimSuffix(name, ".ejs")) }

// formats lists the commonest formats among files, with their counts.
func formats(files []file) string {
	counts := map[string]int{}
	for _, f := range files {
		counts[format(f.path)]++
	}
	delete(counts, "")
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	var list []string
	for _, name := range names[:min(len(names), 16)] {
		list = append(list, fmt.Sprintf("%d %s", counts[name], name))
	}
	return strings.Join(list, ", ")
}
