package alarms

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"strings"
)

// A family is one way for secrets to leak. A form is some lines to put in a
// file of a format, with @@ where the secret goes.
type family struct {
	name   string
	secret func(g *generator) string
	forms  []form
}

type form struct{ format, text string }

var families = []family{
	{"provider tokens", (*generator).providerToken, []form{
		{".js", "const client = connect('@@');"}, {".md", "Use @@, then log in."}, {".yml", "credentials: @@"},
		{".xml", "<string>@@</string>"}, {".java", `    String url = "https://example.org/v1?id=@@&v=2";`}, {".json", `  "value": "@@",`},
	}},
	{"passwords in URLs", (*generator).password, []form{
		{".yml", "url: postgres://app:@@@db:5432/shop"}, {".properties", "spring.data.mongodb.uri=mongodb+srv://svc:@@@cluster0.example.net/main"},
		{".js", "const redis = createClient({ url: 'rediss://:@@@cache.internal:6380' });"}, {".md", "git clone https://deploy:@@@git.example.org/app.git"},
		{".json", `  "broker": "amqp://worker:@@@mq.internal/vhost",`}, {".py", `engine = create_engine("mysql+pymysql://report:@@@10.0.0.7/sales")`},
	}},
	{"query strings", (*generator).token, []form{
		{".md", `10.0.0.4 - - "GET /v2/items?access_token=@@&page=2 HTTP/1.1" 200`}, {".js", "fetch('https://example.org/geo?q=oslo&apikey=@@');"},
		{".html", `<a href="/reset?user=7&amp;token=@@">here</a>`}, {".yml", "backup: https://acct.blob.example.net/c?sv=2024-05-04&sp=r&sig=@@"},
	}},
	{"headers", (*generator).token, []form{
		{".md", "> Authorization: Bearer @@"}, {".md", "curl -H 'Authorization: Token @@' https://example.org"}, {".json", `  "headers": {"authorization": "Bearer @@"},`},
		{".java", `    request.setHeader("X-Api-Key", "@@");`}, {".md", "level=debug headers=\"map[Authorization:[Bearer @@]]\""}, {".yml", "X-Auth-Token: @@"},
	}},
	{"cookies", (*generator).token, []form{
		{".md", "< Set-Cookie: sessionid=@@; Path=/; HttpOnly"}, {".js", "  headers: { Cookie: 'lang=en; connect.sid=@@' },"}, {".md", "Cookie: _app=@@; theme=dark"},
	}},
	{"command lines", (*generator).password, []form{
		{".md", "mysql -h db -u root -p'@@' shop"}, {".md", "psql-sync --user app --password '@@' --all"}, {".yml", "  run: docker login -u ci -p '@@' registry.example.org"},
		{".md", "curl -u 'admin:@@' https://example.org"}, {".json", `  "args": ["--db-password", "@@"],`}, {".md", "redis-cli -a '@@' info"},
	}},
	{".netrc", (*generator).password, []form{
		{".md", "machine api.example.org login ann password @@"}, {".md", "machine example.org\n  login ci\n  password @@"},
	}},
	{"settings", (*generator).password, []form{
		{".yml", "DB_PASS: '@@'"}, {".yml", "  password: @@"}, {".yml", "      - POSTGRES_PASSWORD=@@"}, {".properties", "spring.mail.password=@@"},
		{".json", `  "clientSecret": "@@",`}, {".yml", "- name: SMTP_PASSWORD\n  value: \"@@\""}, {".md", "export PGPASSWORD='@@'"},
		{".json", `  "Default": "Server=db;User Id=sa;Password=@@;Encrypt=true",`},
	}},
	{"XML", (*generator).password, []form{
		{".xml", "  <password>@@</password>"}, {".xml", `  <property name="db.password" value="@@"/>`}, {".xml", `  <Resource username="app" password="@@"/>`},
	}},
	{"tokens in code", (*generator).token, []form{
		{".js", "const apiKey = '@@';"}, {".py", `SECRET_KEY = "@@"`}, {".java", `    private static final String AUTH_TOKEN = "@@";`}, {".kt", `val clientSecret = "@@"`},
		{".ts", "const accessToken: string = '@@';"}, {".cpp", `auto credentials = "@@";`},
	}},
	{"Kubernetes Secrets", (*generator).encodedPassword, []form{
		{".yml", "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  dsn: @@\n---"},
		{".yml", "---\napiVersion: v1\ndata:\n  mail: @@\nkind: Secret\ntype: Opaque\n---"},
		{".json", `{"apiVersion": "v1", "data": {"mail": "@@"}, "kind": "Secret"}`},
	}},
	{"private keys, whole or cut", (*generator).privateKey, []form{{".md", "@@"}, {".yml", "@@"}, {".py", "@@"}}},
	{"coloured output", (*generator).token, []form{
		{".properties", "\x1b[32m+\x1b[m\x1b[32mAPI_KEY=@@\x1b[m"}, {".md", "\x1b[35m.env\x1b[m\x1b[36m:\x1b[m\x1b[01;31m\x1b[KAUTH_TOKEN\x1b[m\x1b[K=@@"},
		{".json", "  \x1b[34;1m\"secret\"\x1b[0m: \x1b[0;32m\"@@\"\x1b[0m,"},
	}},
}

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alnum  = lower + upper + digits
	hex    = digits + "abcdef"
)

// A generator makes up secrets, as password managers, services and people do.
type generator struct {
	*rand.Rand
	keys []string // in PEM
}

func newGenerator(seed uint64) (*generator, error) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for range 4 {
		long, err := rsa.GenerateKey(cryptorand.Reader, 2048)
		if err != nil {
			return nil, err
		}
		short, err := ecdsa.GenerateKey(elliptic.P384(), cryptorand.Reader)
		if err != nil {
			return nil, err
		}
		wrapped, err := x509.MarshalPKCS8PrivateKey(short)
		if err != nil {
			return nil, err
		}
		for _, block := range []*pem.Block{{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(long)}, {Type: "PRIVATE KEY", Bytes: wrapped}} {
			g.keys = append(g.keys, strings.TrimSpace(string(pem.EncodeToMemory(block))))
		}
	}
	return g, nil
}

func (g *generator) of(alphabet string, n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(out)
}

func (g *generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) password() string {
	word := g.oneOf("Harbour", "maple", "Falcon", "quartz", "Juniper", "tundra")
	return g.oneOf(
		g.of(alnum, 10+g.IntN(22)),
		g.of(alnum, 1)+g.of(alnum+"!#$%*-_^", 11+g.IntN(12)),
		g.of(lower+digits, 16),
		g.of(hex, 32),
		word+g.of(digits, 2+g.IntN(3))+g.oneOf("", "!", "#x"),
	)
}

func (g *generator) token() string {
	return g.oneOf(
		g.of(alnum, 20+g.IntN(44)),
		g.of(alnum+"-_", 43),
		g.of(hex, 32), g.of(hex, 64),
		fmt.Sprintf("%s-%s-4%s-a%s-%s", g.of(hex, 8), g.of(hex, 4), g.of(hex, 3), g.of(hex, 3), g.of(hex, 12)),
	)
}

func (g *generator) encodedPassword() string {
	return base64.StdEncoding.EncodeToString([]byte(g.password()))
}

func (g *generator) providerToken() string {
	return g.oneOf(
		"ghp_"+g.of(alnum, 36), "glpat-"+g.of(alnum, 20), "AKIA"+g.of(upper+"234567", 16), "AIza"+g.of(alnum, 35), "npm_"+g.of(alnum, 36),
		"sk_live_"+g.of(alnum, 24), "xoxb-"+g.of(digits, 12)+"-"+g.of(digits, 12)+"-"+g.of(alnum, 24), "sk-ant-api03-"+g.of(alnum, 93)+"AA",
	)
}

func (g *generator) privateKey() string {
	lines := strings.Split(g.oneOf(g.keys...), "\n")
	cut := 2 + g.IntN(len(lines)-3)
	return g.oneOf(strings.Join(lines, "\n"), strings.Join(lines[:cut], "\n"), strings.Join(lines[len(lines)-cut-1:], "\n"))
}
