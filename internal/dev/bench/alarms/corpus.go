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

// The second corpus is the files of these npm packages. Each half has C++, Java,
// Kotlin, JavaScript, TypeScript and more, configuration and manuals, and each
// has packages that deal with logins, and so name secrets often.
//
// The rules may be tuned on the first half only. If a fault that shows in the
// second is mended, move those packages to the first, and hold out others.
var (
	tuningPackages = []string{
		"fastify@5.2.0", "firebase-tools@13.29.1", "generator-jhipster@8.7.3", "npm@10.9.2", "react-native@0.76.5", "serverless@3.40.0",
	}
	heldOutPackages = []string{
		"@node-red/nodes@4.0.8", "aws-cdk@2.173.2", "cordova-ios@7.1.1", "expo-modules-core@2.1.2", "mongodb@6.12.0", "netlify-cli@17.38.1",
		"parse-server@7.4.0", "pino@9.5.0", "pm2@5.4.3", "react-native-windows@0.76.3", "undici@7.2.0",
	}
)

// rightly lists the files of the second corpus in which what is masked could be
// a working secret, for all that its text shows. A model labelled them.
var rightly = []string{
	"firebase-tools/lib/api.js",
	"firebase-tools/lib/track.js",
	"generator-jhipster/dist/generators/kubernetes/templates/monitoring/jhipster-grafana.yml.ejs",
	"generator-jhipster/dist/generators/kubernetes/templates/registry/consul.yml.ejs",
	"generator-jhipster/dist/generators/kubernetes/templates/registry/jhipster-registry.yml.ejs",
	"generator-jhipster/dist/generators/spring-boot/templates/src/test/java/_package_/security/jwt/AuthenticationIntegrationTest.java.ejs",
	"generator-jhipster/dist/generators/spring-boot/templates/src/test/java/_package_/test/util/OAuth2TestUtil.java.ejs",
	"generator-jhipster/dist/lib/testing/github-matrix.js",
	"netlify-cli/dist/commands/functions/functions-invoke.js",
	"netlify-cli/dist/lib/functions/server.js",
	"npm/docs/content/commands/npm-token.md",
	"npm/docs/output/commands/npm-token.html",
	"npm/man/man1/npm-token.1",
	"pino/test/redact.test.js",
	"serverless/docs/providers/azure/guide/credentials.md",
	"serverless/docs/providers/tencent/events/cos.md",
}

const maxFile = 1 << 20

// secondCorpus returns the text files of the two halves. No text is in them twice.
func secondCorpus(tools string) (tuning, heldOut []file, err error) {
	seen := map[[sha256.Size]byte]bool{}
	tuning, err = readPackages(tools, tuningPackages, seen)
	if err != nil {
		return nil, nil, err
	}
	heldOut, err = readPackages(tools, heldOutPackages, seen)
	return tuning, heldOut, err
}

func readPackages(tools string, packages []string, seen map[[sha256.Size]byte]bool) (distinct []file, err error) {
	for _, spec := range packages {
		archive, err := fetch(filepath.Join(tools, "corpus"), spec)
		if err != nil {
			return nil, err
		}
		files, err := readArchive(archive, spec[:strings.LastIndexByte(spec, '@')])
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", archive, err)
		}
		for _, f := range files {
			if sum := sha256.Sum256(f.text); !seen[sum] {
				seen[sum] = true
				distinct = append(distinct, f)
			}
		}
	}
	return distinct, nil
}

// fetch returns the path of a package's archive. Nothing in it is unpacked or run.
func fetch(dir, spec string) (string, error) {
	archive := filepath.Join(dir, strings.NewReplacer("@", "-", "/", "-").Replace(strings.TrimPrefix(spec, "@"))+".tgz")
	if _, err := os.Stat(archive); err == nil {
		return archive, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	out, err := exec.Command("npm", "pack", "--silent", "--ignore-scripts", "--pack-destination", dir, spec).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("npm pack %s: %w\n%s", spec, err, out)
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
