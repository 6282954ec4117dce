package scan

import (
	"bytes"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/grit-mcp/grit/internal/dev/testkit"
)

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}

// The parts between ‹ and › are the secrets.
func TestSecretsInFile(t *testing.T) {
	token, hex := random(1, 28), "8f14e45fceea167a"+"5a36dedd4bea2543"
	key := keyFile("PRIVATE"+" KEY", 2)
	for _, c := range []struct{ name, marked string }{
		{".env", "A_PASSWORD=‹correct-horse-staple›\nexport API_KEY='‹" + token + "›' # live\nJWT_SECRET = \"‹two words 1 more›\"\n# OLD_TOKEN=‹" + random(2, 14) + "›\nSIGNER=‹" + hex + "›"},
		{".env.local", "DB=postgres://app:‹" + token + "›@db/shop\nMQ=‹amqp://app:" + random(2, 8) + "@mq›\nCONN=Server=db;Password=‹" + random(3, 14) + "›;Pool=1\n"},
		{".env", "KEY=\"" + key[0] + "\n‹" + key[1] + "›\n‹" + key[2] + "›\n‹" + key[3] + "›\n" + key[4] + "\"\nLAST_TOKEN=‹" + token + "›\n"},
		{".env", "NODE_ENV=development\nSHORT_PASS=a1b2c3\nSECRET=supersecretvalue\nAPI_KEY=your-api-key-here\nTOKEN=${OTHER_TOKEN_NAME}\nAUTH_PROVIDER=google-oauth2-v2\n" +
			"KEY_FILE=/run/secrets/key1.pem\nSITE=https://example.org/a/b?c=1\nDB=postgres://user:password@localhost/shop\nGIT_COMMIT=" + hex + "\nS3_KEY=uploads/avatars-v2\n" +
			"NEXT_PUBLIC_MAPS_KEY=" + token + "\nTZ=America/Argentina/Buenos_Aires\nTENANT=8c1f64a2-97d3-4b5e-a0c7-3e9d2f71b846\nSECRET_KEY=change-me-in-production\n"},
		{"secrets.yml", "prod:\n  password: ‹correct-horse-staple›\n  host: database.internal\nenv:\n  - \"DB_PASS=‹" + random(2, 14) + "›\"\n"},
		{"creds.json", "{\n  \"client_secret\": \"‹" + token + "›\",\n  \"project\": \"shop-production\",\n  \"a\": {\"token\": \"‹" + hex + "›\"}\n}"},
		{"db_password.txt", "‹correct-horse-staple›\n"},
		{"login.py", "password = request.form.password\ntoken = \"‹" + token + "›\"\n"},
		{"id_rsa", key[0] + "\n‹" + key[1] + "›\n‹" + key[2] + "›\n‹" + key[3] + "›\n" + key[4] + "\n"},
		{"site.pem", strings.Join(keyFile("CERTIFICATE", 3), "\n")},
		{"store.p12", "\x00password=" + token},
	} {
		var want []string
		parts := strings.Split(strings.ReplaceAll(c.marked, "›", "‹"), "‹")
		for i := 1; i < len(parts); i += 2 {
			want = append(want, parts[i])
		}
		text := strings.Join(parts, "")
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSuffix(text, "\n")} {
			if got := SecretsInFile("/w/"+c.name, []byte(saved)); !sameSet(got, want) {
				t.Errorf("%s: %q gave %q", c.name, saved, got)
			}
		}
	}
}

func TestSecretsInEnvironment(t *testing.T) {
	password := "p@ss/" + random(3, 12)
	got := SecretsInEnvironment([]string{
		"GITHUB_TOKEN=" + random(1, 20), "OPAQUE=" + random(2, 40), "HTTPS_PROXY=http://ann:" + url.QueryEscape(password) + "@proxy:3128",
		"PATH=/usr/local/bin:/usr/bin", "PWD=/home/ann/src/app2", "SSH_AUTH_SOCK=/tmp/ssh-" + random(4, 12) + "/agent.1", "LS_COLORS=rs=0:di=01;34:ln=01;36",
		"INVOCATION_ID=" + random(5, 32), "HOSTNAME=3f786850e387", "NODE_ENV=development", "TERM=xterm-256color", "EMPTY=", "ODD",
	})
	if !sameSet(got, []string{random(1, 20), random(2, 40), url.QueryEscape(password), password}) {
		t.Errorf("got %q", got)
	}
}

func TestKnownValueFollowsTheLevelOfSecrets(t *testing.T) {
	s, value := scanner(), random(1, 14)
	s.Know(value, pat(1))
	masks(t, s, knownRuleName, "it is ‹"+value+"›, or ‹"+encoded(value)+"›, or ‹"+pat(1)+"›")
	for _, c := range []struct {
		levels Levels
		rules  string
	}{
		{Levels{}, ""}, {Levels{Secrets: Warn}, knownRuleName}, {Levels{Secrets: Warn, Ignore: []string{knownRuleName}}, "github-pat"},
	} {
		text := value + " " + pat(1)
		if r := s.Text([]byte(text), c.levels); string(r.Forward) != text || rulesOf(r) != c.rules || r.Exposed != (c.rules != "") {
			t.Errorf("%+v gave %s, %v", c.levels, r.Forward, r.Findings)
		}
	}
}

// Sampling finds each value at each offset, among many that share its start.
func TestDictionaryEqualsAPlainSearch(t *testing.T) {
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`(<<<<<<<<)?[<>]{1,14}`), 1, 30).Draw(t, "values")
		text := strings.Join(rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(values), rapid.StringMatching(`[<>.\n]{0,5}`))).Draw(t, "pieces"), "")
		want, got := bytes.Repeat([]byte("-"), len(text)), bytes.Repeat([]byte("-"), len(text))
		for i := range text {
			for _, value := range values {
				if strings.HasPrefix(text[i:], value) {
					copy(want[i:], strings.Repeat("x", len(value)))
				}
			}
		}
		d, seam := handed(values...).vault.current.Load(), rapid.IntRange(0, len(text)).Draw(t, "seam")
		for _, s := range append(d.find([]byte(text), 0, seam), d.find([]byte(text), seam, len(text))...) {
			copy(got[s.start:], strings.Repeat("x", s.end-s.start))
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("in %q\n got %s\nwant %s", text, got, want)
		}
	})
}

func TestWriterMasksByEveryRuleHoweverSplit(t *testing.T) {
	key := keyFile("RSA PRIVATE"+" KEY", 40)
	secrets := append([]string{pat(1), random(2, 20), random(3, 14)}, key[1:len(key)-2]...)
	text := "start " + pat(1) + "\nAuthorization: Bearer " + random(2, 20) + "\n\x1b[31mat postgres://app:" + random(3, 14) + "@db\x1b[m\n" + strings.Join(key, "\n") + "\nend"
	testkit.Seed()
	rapid.Check(t, func(t *rapid.T) {
		var out bytes.Buffer
		w := scanner().Writer(&out, Defaults)
		w.(*stream).patience = time.Hour
		for rest := text; rest != ""; {
			n := min(len(rest), rapid.IntRange(1, 300).Draw(t, "size"))
			io.WriteString(w, rest[:n])
			rest = rest[n:]
		}
		w.Close()
		for _, secret := range secrets {
			if strings.Contains(out.String(), secret[:8]) || strings.Contains(out.String(), secret[len(secret)-8:]) {
				t.Fatalf("%s is in %s", secret, &out)
			}
		}
		if got := out.String(); !strings.HasPrefix(got, "start "+patMarker+"\nAuthorization: Bearer [") || !strings.Contains(got, "]@db\x1b[m\n") || !strings.HasSuffix(got, "\nend") {
			t.Fatalf("got %q", got)
		}
	})
}

func TestWriterShowsAPromptAfterAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		w := handed("hunter2").Writer(&out, Defaults)
		step := func(write, atOnce, later string) {
			t.Helper()
			out.Reset()
			io.WriteString(w, write)
			w.(*stream).mu.Lock() // the timer writes under it
			first := out.String()
			w.(*stream).mu.Unlock()
			time.Sleep(2 * time.Second)
			synctest.Wait()
			if first != atOnce || out.String() != later {
				t.Errorf("%q gave %q, and then %q", write, first, &out)
			}
		}
		step("go on? [y/n]", "go on? ", "go on? [y/n]")
		step(" =hunt", " ", " =")
		step("er2\n", vaultMarker+"\n", vaultMarker+"\n")
		w.Close()
	})
}

func TestALateTimerDoesNotShowTheNextWord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		w := scanner().Writer(&out, Defaults)
		io.WriteString(w, "wait")
		io.WriteString(w, "ing "+pat(1)[:20])
		w.(*stream).releaseWord() // the first word's timer, which had been waiting for the lock
		io.WriteString(w, pat(1)[20:]+"\n")
		w.Close()
		if want := "waiting " + patMarker + "\n"; out.String() != want {
			t.Errorf("got %q, want %q", &out, want)
		}
	})
}
