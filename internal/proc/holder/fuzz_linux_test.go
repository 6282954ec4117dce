package holder

import (
	"fmt"
	"strings"
	"testing"
)

// A process chooses its own name, which must not pass for its state or its use of the processor.
func FuzzStat(f *testing.F) {
	f.Add("a) T 1 (\n", uint32(7), uint32(2))
	f.Fuzz(func(t *testing.T, name string, user, system uint32) {
		stat := fmt.Sprintf("5 (%s) S %s%d %d 0\n", name, strings.Repeat("0 ", 10), user, system)
		if got := parseStat(5, stat); got != (Process{PID: 5, Name: name, CPU: uint64(user) + uint64(system)}) {
			t.Fatalf("%q is read as %+v", stat, got)
		}
		if got := parseStat(5, name); got.PID != 5 || !strings.Contains(name, got.Name) {
			t.Fatalf("%q is read as %+v", name, got)
		}
	})
}

// Lines that are written as the kernel writes them show the holder of a lock, and
// each file that is mapped to be written, whatever it is called. They show nothing else.
func FuzzLocksAndMaps(f *testing.F) {
	f.Add("/a file", uint8(0b1011), uint16(7), uint64(12), uint64(12))
	f.Add("/w-s /x", uint8(0b0001), uint16(7), uint64(112), uint64(12))
	f.Add("/a\nb", uint8(0b1111), uint16(0), uint64(0), uint64(0))
	f.Add("[anon:w-s /x]", uint8(0b0011), uint16(1), uint64(3), uint64(3))
	f.Fuzz(func(t *testing.T, name string, bits uint8, pid uint16, inode, sought uint64) {
		mode := []byte("---p")
		for i := range mode {
			if bits>>i&1 == 1 {
				mode[i] = "rwxs"[i]
			}
		}
		shown := strings.ReplaceAll(name, "\n", `\012`)
		mapping := fmt.Sprintf("7f00-7f10 %s 00000000 fe:01 %-20d %s\n", mode, inode, shown)
		path, ok := parseMapping(mapping)
		// The kernel's own names start with a bracket.
		if strings.HasPrefix(name, "/") || strings.HasPrefix(name, "[") {
			want := name[0] == '/' && mode[1] == 'w' && mode[3] == 's'
			if ok != want || ok && path != shown {
				t.Fatalf("%q is read as %q, %v", mapping, path, ok)
			}
		}
		for kind, holds := range map[string]bool{"FLOCK ": true, "-> FLOCK ": false, "POSIX ": false, "OFDLCK": false} {
			lock := fmt.Sprintf("%d: %s ADVISORY  WRITE %d fe:%02x:%d 0 EOF\n", bits, kind, pid, bits, inode)
			if got, ok := parseFlock(lock, sought); ok != (holds && inode == sought) || ok && got != int(pid) {
				t.Fatalf("%q is read as %d, %v for inode %d", lock, got, ok, sought)
			}
		}
		if _, ok := parseFlock(name, sought); ok && !strings.Contains(name, "FLOCK") {
			t.Fatalf("%q is taken for a lock", name)
		}
		if path, ok := parseMapping(name); ok && !strings.HasPrefix(path, "/") {
			t.Fatalf("%q is read as %q", name, path)
		}
	})
}
