package scan

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/grit-mcp/grit/internal/base/rawjson"
)

// masks checks that of a text, only the parts between ‹ and › are masked, and by that rule.
func masks(t *testing.T, s *Scanner, rule, marked string) {
	t.Helper()
	var text, want strings.Builder
	for i, part := range strings.Split(strings.ReplaceAll(marked, "›", "‹"), "‹") {
		text.WriteString(part)
		if i%2 == 1 {
			part = string(s.marker(rule))
		}
		want.WriteString(part)
	}
	r := s.Message(textResult(text.String()), Levels{Secrets: Redact})
	if wanted := textResult(want.String()); string(r.Forward) != string(wanted) || string(slices.Concat(r.Ledger...)) != string(wanted) {
		t.Errorf("%s: %q gave %s", rule, marked, rawjson.Of(r.Forward).Get("structuredContent").Get("content").Bytes())
	}
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// Each @@ is tried as each sort of password that its place can hold.
func TestPasswordFamilies(t *testing.T) {
	plain := []string{random(1, 12), random(2, 32), "Winter" + "2031x", "wmaqit" + "hufzorked", "8f14e45fceea167a" + "5a36dedd4bea2543"}
	punctuated := append([]string{"Kq!" + random(3, 8) + "#z7", "Tr0ub4" + "dor!#3", "Correct!" + "Horse#Staple", random(4, 6) + "@$" + random(5, 6) + "*"}, plain...)
	for _, family := range []struct {
		rule      string
		passwords []string
		texts     []string
	}{
		{"url-password", punctuated, []string{
			"postgres://app:@@@db/shop", "DATABASE_URL=postgresql+asyncpg://app:@@@db.internal:5432/shop?sslmode=require\n",
			`{"url":"redis://:@@@cache:6379/0"}`, "mongodb+srv://u%40corp:@@@c0.example.net/?w=majority&app=a@b", "(amqps://mq:@@@[::1]:5671)",
			"fatal: unable to access 'https://ci:@@@git.example.org/a/b.git/'", `"mysql:\/\/app:@@@db\/shop"`,
			"app:@@@tcp(db:3306)/shop", "jdbc:oracle:thin:scott/@@@db:1521/x", "smtp://ann@example.org:@@@mail:587",
		}},
		{"netrc-password", punctuated, []string{
			"machine api.example.org login ann password @@\n", "machine h\n  login ann\n  password @@\r\n", "default login ann password @@",
			"machine example.org password @@ login ann", "     1\tmachine h\n     2\tlogin ann\n     3\tpassword @@\n", ".netrc:machine h login a password @@",
		}},
		{"pgpass-password", punctuated, []string{"db.internal:5432:shop:app:@@\n", "*:*:*:app:@@"}},
		{"command-password", punctuated, []string{
			"mysql -u root -p@@ shop", "mysqldump -h db \\\n  -p'@@' shop", "sshpass -p '@@' ssh h", "redis-cli -h c -a @@ ping",
			"docker login -u ci -p @@ registry", "sqlcmd -U sa -P \"@@\"", "CREATE USER a IDENTIFIED BY '@@';",
		}},
		{"curl-auth-user", punctuated, []string{"curl -u ann:@@ https://example.org", "curl -s \\\n --user 'ann:@@' h", `curl --user="ann:@@"`, `curl -u ann:"@@" h`}},
		{genericRule, punctuated, []string{
			"DB_PASS: @@\n", "db:\n  password: @@ # rotate\n", "    - POSTGRES_PASSWORD=@@\n", `    - "MYSQL_ROOT_PASSWORD=@@"`, "export PGPASSWORD='@@'",
			"<password>@@</password>", "<db:Password>\n  @@\n</db:Password>", "<password><![CDATA[@@]]></password>", `<Resource password="@@"/>`,
			`<add key="SmtpPassword" value="@@" />`, `<entry key="db.password">@@</entry>`, "<key>Password</key>\n\t<string>@@</string>",
			"- name: DB_PASSWORD\n  value: @@\n", `{"name": "DB_PASSWORD", "value": "@@"}`, `{"client_secret":"@@","a":1}`, `"{\"password\":\"@@\"}"`,
			"spring.datasource.password=@@\r\n", "[db]\npassword = @@\n", `password := "@@"`, `'password' => '@@',`, `const password: string = "@@";`,
			`define('DB_PASSWORD', '@@');`, `ds.setPassword("@@");`, `env["DB_PASS"] = "@@"`, "ENV DB_PASSWORD @@\n", "requirepass @@\n", "  password @@\n",
			"Server=db;User Id=sa;Password=@@;Encrypt=true", "host=db password=@@ dbname=shop", "app --password @@ --verbose", "app --db-password=@@ run",
			`["app", "--password", "@@"]`, "app\t--password\t@@\t-v", "ALTER ROLE app WITH PASSWORD '@@';", "${DB_PASSWORD:-@@}", "+SMTP_PASS=@@\n", ".env:3:DB_PASS=@@\n",
		}},
		{genericRule, plain, []string{"GET /login?user=ann&password=@@&next=/ HTTP/1.1", "jdbc:mysql://db/shop?password=@@", "user=ann&passwd=@@&x=1"}},
	} {
		for _, text := range family.texts {
			for _, password := range family.passwords {
				masks(t, scanner(), family.rule, strings.Replace(text, "@@", "‹"+password+"›", 1))
			}
		}
	}
	masks(t, scanner(), "url-password", "postgres://app:‹swordfish›@db/shop")
}

func TestTokenFamilies(t *testing.T) {
	tokens := []string{random(1, 24), random(2, 600), "8f14e45fceea167a" + "5a36dedd4bea2543", encoded(random(3, 31)), "tok_" + random(4, 20)}
	for rule, texts := range map[string][]string{
		"auth-header": {
			"Authorization: Bearer @@\r\nHost: h", "> authorization: Token @@\n", "Proxy-Authorization: Basic @@", `{"Authorization":"Bearer @@"}`,
			"map[Accept:[*/*] Authorization:[Bearer @@]]", `"Authorization": ["Bearer @@"]`, `req.Header.Set("Authorization", "Bearer @@")`,
			`msg="{\"authorization\":\"Bearer @@\"}"`, "Authorization: @@\n", "retrying with Bearer @@.", "HTTP_AUTHORIZATION=Bearer @@",
		},
		"curl-auth-header": {`curl -H "X-Api-Key: @@" h`, "curl h \\\n  --header='Authorization: Bearer @@' -H 'Private-Token: @@'"},
		"curl-auth-user":   {"curl -u @@: https://example.org"},
		"cookie":           {"Cookie: theme=dark; sessionid=@@; _ga=GA1.2.8f14e45fceea167a5a36; remember=@@\n", "set-cookie: sid=@@; Path=/; HttpOnly", `"cookie": "app=@@"`},
		"url-signature":    {"https://a.blob.example.net/c?sv=2024&sig=@@&se=1", "https://b.example.org/k?X-Amz-Expires=60&X-Amz-Signature=@@"},
		genericRule: {
			"X-Api-Key: @@\r\n", "GET /v1?access_token=@@&page=2 HTTP/1.1", "https://h/x?key=@@#top", "<a href=\"/x?a=1&amp;token=@@\">", "//registry/:_authToken=@@\n",
			"app --token @@ run", "<apiKey>@@</apiKey>", `"auth": "@@"`, "AccountName=a;AccountKey=@@;EndpointSuffix=h", "token for staging: @@", "Your token is @@.",
			"aws configure set aws_secret_access_key @@", "const apiKey =\n  '@@';", "(token=@@)", "/a;jsessionid=@@?x=1",
		},
	} {
		for _, text := range texts {
			for _, token := range tokens {
				masks(t, scanner(), rule, strings.ReplaceAll(text, "@@", "‹"+token+"›"))
			}
		}
	}
	masks(t, scanner(), "url-password", "https://‹"+random(1, 30)+"›@git.example.org/a.git")
	masks(t, scanner(), "url-password", "https://‹"+random(1, 30)+"›:x-oauth-basic@git.example.org/a.git")
	for _, text := range []string{"?id=@@&x=1", "<v>@@</v>", "(@@)", "[@@, 1]", "It is @@.", `"a\n@@\n"`} {
		masks(t, scanner(), "gcp-api-key", strings.Replace(text, "@@", "‹AI"+"za"+random(1, 35)+"›", 1))
	}
}

func TestKubernetesSecret(t *testing.T) {
	values := strings.NewReplacer("@1", "‹"+encoded("plain words")+"›", "@2", "‹"+encoded(random(1, 9))+"›", "@0", encoded("not in a Secret"))
	for _, text := range []string{
		"apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\ndata:\n  a: @1\n  c: YWRtaW4=\n  b.txt: \"@2\" # x\n---\nkind: ConfigMap\ndata:\n  a: @0\n",
		"kind: ConfigMap\ndata:\n  a: @0\n---\napiVersion: v1\r\ndata:\r\n  a: @1\r\n  b: @2\r\nkind: Secret\r\ntype: Opaque\r\n",
		"items:\n- data:\n    a: @0\n  kind: ConfigMap\n- apiVersion: v1\n  data:\n    a: @1\n  kind: Secret\n- data:\n    a: @0\n  kind: ConfigMap\n- kind: Secret\n  data:\n    b: @2",
		"kind: Secret\nstringData:\n  conf: |\n    ‹one two\n    three›\n  other: ‹plain words›\n  ref: {{ .Values.x }}\n",
		"     9\tkind: Secret\n    10\tdata:\n    11\t  a: @1\n", "@@ -1 +1 @@\n kind: Secret\n data:\n-  a: @1\n+  a: @2\n",
		"{\n  \"data\": {\n    \"a\": \"@1\",\n    \"b\": \"@2\"\n  },\n  \"kind\": \"Secret\",\n  \"metadata\": {\"name\": \"database\"}\n}",
		`[{"kind":"ConfigMap","data":{"a":"@0"}},{"kind":"Secret","metadata":{"data":{"a":"@0"}},"data":{"a":"@1"}},{"data":{"a":"@0"}}]`,
		`"last-applied": "{\"data\":{\"a\":\"@1\"},\"kind\":\"Secret\"}\n"`,
		`{"kind":"Secret","stringData":{"a":"‹plain \"words\\›","b":"@1"}}`,
		`"{\"kind\":\"Secret\",\"stringData\":{\"a\":\"‹plain \\\"words\\\\›\",\"b\":\"@1\"}}"`,
	} {
		masks(t, scanner(), secretObject.name, values.Replace(text))
	}
}

func TestStructuredContent(t *testing.T) {
	const password = "Winter" + "2031!"
	for doc, rule := range map[string]string{
		`{"data":{"a":"@@"},"kind":"Secret","metadata":{"name":"database"}}`: secretObject.name,
		`{"kind":"Secret","stringData":{"a":"@@","b":"changeme"}}`:           secretObject.name,
		`{"env":[{"name":"DB_PASSWORD","value":"@@"}]}`:                      genericRule,
		`{"args":["--password","@@","Winter2031"]}`:                          genericRule,
		`{"data":{"password":"@@","a":"Winter2031"}}`:                        genericRule,
		`{"headers":{"Authorization":["Bearer @@x"]}}`:                       "auth-header",
	} {
		doc = `{"structuredContent":` + doc + `}`
		r := scanner().Message([]byte(strings.Replace(doc, "@@", password, 1)), Defaults())
		if want := strings.NewReplacer("@@x", string(scanner().marker(rule)), "@@", string(scanner().marker(rule))).Replace(doc); string(r.Forward) != want {
			t.Errorf("got %s, want %s", r.Forward, want)
		}
	}
	quoted := fmt.Appendf(nil, `{"password":%s}`, rawjson.Quote(`Kq"`+random(1, 12)))
	var got map[string]string
	if err := json.Unmarshal(scanner().Data(quoted, Defaults()).Forward, &got); err != nil || got["password"] != string(scanner().marker(genericRule)) {
		t.Errorf("a password with a quote gave %q: %v", got, err)
	}
}

func keyFile(label string, lines int) []string {
	file := []string{"-----BEGIN " + label + "-----"}
	for i := range lines {
		file = append(file, encoded(random(uint64(i), 48)))
	}
	return append(file, encoded(random(99, 10)), "-----END "+label+"-----")
}

func TestPrivateKeyCutAtEitherEnd(t *testing.T) {
	for _, label := range []string{"RSA PRIVATE" + " KEY", "OPENSSH PRIVATE" + " KEY", "PRIVATE" + " KEY", "PGP PRIVATE" + " KEY BLOCK"} {
		file := keyFile(label, 30)
		for _, between := range []string{"\n", "\r\n", `\n`, " ", "\n+", "\n    ", "\nkeys/server.pem:12:", "\n    12\t", "\\n\" +\n  \""} {
			for _, part := range [][]string{file, file[:25], file[:2], file[len(file)-10:], file[len(file)-2:]} {
				masks(t, scanner(), privateKeyRule, "the key:\n‹"+strings.Join(part, between)+"›\nand more text\n")
			}
		}
		whole := strings.Join(file, "\n")
		masks(t, scanner(), privateKeyRule, "‹"+whole[:300]+"›")
		masks(t, scanner(), privateKeyRule, "‹"+whole[len(whole)-300:]+"›")
		masks(t, scanner(), privateKeyRule, "‹"+file[0]+"\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,8F14E45FCEEA167A5A36DEDD4BEA2543\n\n"+file[1]+"›")
		masks(t, scanner(), privateKeyRule, "client-key-data: ‹"+encoded(whole)+"›\n")

		certificate := strings.Join(keyFile("CERTIFICATE", 9), "\n")
		masks(t, scanner(), privateKeyRule, certificate+"\n‹"+strings.Join(file[:5], "\n")+"›\n"+certificate+"\n"+encoded(certificate))
	}
	masks(t, scanner(), privateKeyRule, "Private-Lines: 2\n‹"+encoded(random(1, 48))+"\n"+encoded(random(2, 48))+"›\nPrivate-MAC: 00")
}

func TestColouredText(t *testing.T) {
	key := random(1, 32)
	for _, text := range []string{
		"\x1b[32m+\x1b[m\x1b[32mAPI_KEY=‹" + key + "›\x1b[m\n",
		"\x1b[35m\x1b[K.env\x1b[m\x1b[K:\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K=‹" + key + "›\n",
		"API_KEY=‹" + key[:9] + "\x1b[01;31m" + key[9:12] + "\x1b[m" + key[12:] + "›",
		"\x1b[34;1m\"token\"\x1b[0m\x1b[1m:\x1b[0m \x1b[0;32m\"‹" + key + "›\"\x1b[0m",
		"\x1b[38:5:2mtoken\x1b(B\x1b[m=‹" + key + "›\x1b[2;1Hnext",
		`{"log":"\u001b[36mtoken\u001b[0m=‹` + key + `›\u001b[0m\n"}`,
	} {
		masks(t, scanner(), genericRule, text)
	}
	masks(t, scanner(), "aws-access-token", "\x1b[31m‹AK"+"IAZ7QW3RT5YU6PLM2N›\x1b[m")
	masks(t, scanner(), "url-password", "\x1b]8;;https://ann:‹"+key+"›@h/\x1b\\link\x1b[m")
	masks(t, handed(key), vaultRuleName, "‹"+key[:5]+"\x1b[31m"+key[5:]+"›\x1b[m")
}

func TestWhatOnlyLooksLikeASecret(t *testing.T) {
	begin, end := "-----BEGIN PRIVATE"+" KEY-----", "-----END PRIVATE"+" KEY-----"
	for _, text := range []string{
		`key = "Europe/Dublin"`, `key = "America/Argentina/Buenos_Aires"`, "vaultKey: 'ops-07-secret-id'", "postgres://user:password@localhost",
		"redis://:${REDIS_PASSWORD}@cache", "https://USER:TOKEN@host", "amqp://guest:guest@mq", "mysql://<user>:<pass>@h", `"postgres://%s:%s@%s"`,
		"http://localhost:3000/@scope/name", "https://example.org:8080?mail=a@b.org", "ssh://git@example.org:22/a.git", "postgres://app:***@db",
		`const begin = "` + begin + "\"\nfunc readAnUnusuallyLongNamedPrivateKeyFromTheStore() {}\nconst sum = \"" + strings.Repeat("8f14e45f", 8) + "\"\nconst end = \"" + end + `"`,
		begin + "\n...\n" + end, begin + "\nYOUR KEY HERE\n" + end,
		"password = request.form['password']", "password: hashedPassword2,", "password = base64.b64decode(raw)", "this.password = opts.password1;", "password: z.string().min(8)",
		`"password": "Mot de passe"`, `"password": "Contraseña"`, "password: ${DB_PASSWORD}", "password: '{{ vault_db_password }}'", "PASSWORD=$(cat /run/secrets/db1)",
		"password: changeme123", "POSTGRES_PASSWORD: postgres", "password=Password123", `url = "?password="+pw1+"&user="+u`, "password_file: /run/secrets/db_pw1",
		"--- PASS: TestX509Parse (0.00s)", "PWD=/home/ann/src2", "passwordHash: sha256", "{token:e.t,key:n(r[0],1),password:t.p1||a}", "secret: !Ref DbSecret1",
		"Authorization: Bearer $TOKEN", "Authorization: `Bearer ${token}`", "Authorization: Bearer <access-token>", "Authorization: Basic " + encoded("user:password"),
		"Authorization: 'Bearer ' + token", "authorization: AWS_IAM", "Bearer authentication-scheme", "Cookie: theme=dark; lang=en-GB", "Set-Cookie: sid=; Max-Age=0",
		"Enter your login and password below.", "token zjg725aiemhlv6p3 was revoked",
		"id: arn:aws:secretsmanager:eu-west-1:111:secret:Login512", `{"keys.json":"` + encoded(random(4, 30)) + `"}`, "Postman-Token: " + random(5, 30),
		"kind: Secret\ndata:\n  username: " + encoded("Administrator") + "\n  ca.crt: " + encoded(random(6, 30)),
		"exports.apiKey = _chunk536WYGSZcjs.t;", "f(e,{access_token:t})}))}async function g(){}", "mysql -u root -p shop", "mysql -h db -P3306", "docker run --name mysql -p 3306:3306 mysql", "mkdir -p /var/lib/mysql",
		"kind: Secret\ndata:\n  a: {{ .Values.a | b64enc }}\n  b: <base64>\n", "kind: SecretStore\ndata:\n  a: some words\n", "fe80:5432:a:b:c1d2e3f4",
		"public_key = " + encoded(random(1, 32)), "key_id: " + random(2, 20), "author: " + random(3, 20), "cipher_key = TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
		"api_key = 0123456789abcdef0123456789abcdef", "token: xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxx1",
	} {
		if r := scanner().Message(textResult(text), Levels{Secrets: Block}); r.Findings != nil {
			t.Errorf("%q: %s", text, rulesOf(r))
		}
	}
}

func TestRecordGeneric(t *testing.T) {
	s, known := scanner(), random(7, 16)
	s.Know(known)
	generic := "password=" + random(1, 16) + " postgres://app:" + random(2, 16) + "@db "
	levels := Levels{Secrets: Redact, RecordGeneric: true}
	r := s.Text([]byte(generic+"token="+pat(1)+" password="+known+" "+strings.Join(keyFile("PRIVATE"+" KEY", 2), "\n")), levels)
	if want := generic + "token=" + patMarker + " password=" + string(s.marker(knownRuleName)) + " " + string(s.marker(privateKeyRule)); string(r.Forward) != want {
		t.Errorf("forwards %s", r.Forward)
	}
	if recorded := r.At(Record); len(recorded) != 2 || r.Exposed || strings.Contains(string(slices.Concat(r.Ledger...)), random(1, 16)) {
		t.Errorf("findings %v, exposed %v, records %s", r.Findings, r.Exposed, slices.Concat(r.Ledger...))
	}
}

func TestPasswordAndHostAreNoAddress(t *testing.T) {
	r := scanner().Text([]byte("postgres://app:"+random(1, 12)+"@db.example.org/shop"), all(Redact))
	if rulesOf(r) != "url-password" || !strings.HasSuffix(string(r.Forward), "@db.example.org/shop") {
		t.Errorf("got %s", r.Forward)
	}
}

func TestMaskedURIStaysOne(t *testing.T) {
	s, address := scanner(), "https://example.org/a?token="+pat(1)
	doc := fmt.Appendf(nil, `{"content":[{"type":"resource_link","uri":%q},{"type":"text","text":%[1]q}],"structuredContent":{"a":[%[1]q],"b":"see %[1]s"}}`, address)
	inURI := "%5Bgrit:redacted%20github-pat%20" + tag + "%5D"
	for keep, want := range map[bool]int{false: 1, true: 2} {
		out := string(s.Message(doc, Levels{Secrets: Redact, KeepURIs: keep}).Forward)
		if strings.Count(out, inURI) != want || strings.Count(out, patMarker) != 4-want {
			t.Errorf("KeepURIs %v: %s", keep, out)
		}
	}
	if back := rawjson.Quote("https://example.org/a?token=" + inURI); !s.CarriesMarker(back) || s.Data(back, Defaults()).Findings != nil {
		t.Error("the marker in a URI is not known as one")
	}
}
