package otlp

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/relay/remote"
)

const (
	defaultEndpoint = "http://localhost:4318"
	defaultTimeout  = 10 * time.Second
	tracesPath      = "/v1/traces"
)

// A Config says where spans go, and how.
type Config struct {
	endpoint    remote.Endpoint // its URL has no user or password
	credentials []string        // what must not be printed, even if the collector repeats it
	timeout     time.Duration   // 0 for none
	gzip        bool
	tls         *tls.Config
	resource    map[string]string
}

// A setting is a variable of the environment. An empty one counts as unset.
type setting struct{ name, value string }

type environment func(name string) string

func (env environment) get(name string) setting { return setting{name, strings.TrimSpace(env(name))} }

// exporter returns the variable for traces if that is set, and else the one for all signals.
func (env environment) exporter(option string) setting {
	if s := env.get("OTEL_EXPORTER_OTLP_TRACES_" + option); s.value != "" {
		return s
	}
	return env.get("OTEL_EXPORTER_OTLP_" + option)
}

// NewConfig reads OpenTelemetry's variables. An endpoint that is not empty takes
// the place of theirs. No error quotes a URL or a header, which may be a credential.
func NewConfig(endpoint string, getenv func(string) string) (*Config, error) {
	env, c := environment(getenv), new(Config)
	err := cmp.Or(
		checkProtocol(env.exporter("PROTOCOL")),
		c.setHeaders(env.exporter("HEADERS")),
		c.setEndpoint(endpoint, env.exporter("ENDPOINT")),
		c.setTimeout(env.exporter("TIMEOUT")),
		c.setCompression(env.exporter("COMPRESSION")),
		c.setTLS(env.exporter("CERTIFICATE"), env.exporter("CLIENT_CERTIFICATE"), env.exporter("CLIENT_KEY")),
		c.setResource(env.get("OTEL_RESOURCE_ATTRIBUTES"), env.get("OTEL_SERVICE_NAME")),
	)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Address returns the URL that spans go to, less anything that may be a credential.
func (c *Config) Address() string { return c.endpoint.Address() }

func checkProtocol(s setting) error {
	switch strings.ToLower(s.value) {
	case "", "http/json", "http/protobuf": // a collector takes both encodings on one port
	default:
		return hint.With(fmt.Errorf("%s is %q, and grit sends only OTLP over HTTP", s.name, s.value),
			"set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/json, and give the collector's HTTP port, which is most often 4318")
	}
	return nil
}

func (c *Config) setHeaders(s setting) error {
	c.endpoint.Header = http.Header{}
	pairs, err := s.pairs()
	if err != nil {
		return err
	}
	for name, value := range pairs {
		if !remote.IsHeaderName(name) || !remote.FitsHeader(value) {
			return hint.With(fmt.Errorf("%s has a character that no header may have", s.name), "write it as name=value,name=value, with no colon after a name and no line break")
		}
		c.endpoint.Header.Set(name, value)
		c.addCredential(value)
	}
	return nil
}

// addCredential notes a value, and also what follows a scheme such as Bearer in it.
func (c *Config) addCredential(value string) {
	const shortest = 4 // anything shorter would be hidden in ordinary words
	for _, part := range []string{value, value[strings.LastIndexByte(value, ' ')+1:]} {
		if len(part) >= shortest {
			c.credentials = append(c.credentials, part)
		}
	}
}

// hide takes the credentials out of text that came from the network.
func (c *Config) hide(said string) string {
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, credential := range slices.SortedFunc(slices.Values(c.credentials), longestFirst) {
		said = strings.ReplaceAll(said, credential, "[hidden]")
	}
	return said
}

func (c *Config) setEndpoint(flag string, s setting) error {
	if flag != "" {
		s = setting{"--endpoint", flag}
	}
	u, err := url.Parse(cmp.Or(s.value, defaultEndpoint))
	// An @ after the host is the sign of a password with a / ? or # in it, which would be taken for the host, and printed.
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User == nil && strings.Contains(s.value, "@") {
		return hint.With(fmt.Errorf("%s is not an http or https URL", s.name), "write it as https://collector.example.com:4318, and percent-encode any password in it")
	}
	switch {
	case s.name == "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT":
		u.Path = cmp.Or(u.Path, "/")
	case flag != "" && strings.HasSuffix(u.Path, tracesPath):
	default:
		u.Path = cmp.Or(u.Path, "/")
		u = u.JoinPath(tracesPath)
	}

	if u.User != nil {
		password, _ := u.User.Password()
		basic := "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))
		c.endpoint.Header.Set("Authorization", cmp.Or(c.endpoint.Header.Get("Authorization"), basic))
		c.addCredential(basic)
		c.addCredential(cmp.Or(password, u.User.Username()))
	}
	c.addCredential(u.RawQuery)
	for _, values := range u.Query() {
		c.addCredential(values[0])
	}
	u.User, u.Host, u.Fragment = nil, strings.ToLower(u.Host), ""
	c.endpoint.URL = u
	return nil
}

func (c *Config) setTimeout(s setting) error {
	if s.value == "" {
		c.timeout = defaultTimeout
		return nil
	}
	milliseconds, err := strconv.ParseUint(s.value, 10, 31)
	if err != nil {
		return hint.With(fmt.Errorf("%s is %q, which is not a number of milliseconds", s.name, s.value), "write 10000 for ten seconds")
	}
	c.timeout = time.Duration(milliseconds) * time.Millisecond
	return nil
}

func (c *Config) setCompression(s setting) error {
	switch strings.ToLower(s.value) {
	case "", "none":
	case "gzip":
		c.gzip = true
	default:
		return hint.With(fmt.Errorf("%s is %q, which grit does not know", s.name, s.value), "set it to gzip or none")
	}
	return nil
}

func (c *Config) setTLS(roots, certificate, key setting) error {
	c.tls = new(tls.Config)
	if roots.value != "" {
		pem, err := roots.readPEM()
		if err != nil {
			return err
		}
		c.tls.RootCAs = x509.NewCertPool()
		if !c.tls.RootCAs.AppendCertsFromPEM(pem) {
			return hint.With(fmt.Errorf("%s names %s, which holds no certificate", roots.name, roots.value), "give a file in PEM form")
		}
	}
	if certificate.value == "" && key.value == "" {
		return nil
	}
	if certificate.value == "" || key.value == "" {
		return hint.With(errors.New("a client's certificate and its key go together"), "set both %s and %s", certificate.name, key.name)
	}
	certificatePEM, certificateErr := certificate.readPEM()
	keyPEM, keyErr := key.readPEM()
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	if err != nil {
		return hint.With(fmt.Errorf("cannot use %s with %s: %w", certificate.name, key.name, err), "give a certificate and its own key, unencrypted and in PEM form")
	}
	c.tls.Certificates = []tls.Certificate{pair}
	return nil
}

func (c *Config) setResource(attributes, service setting) (err error) {
	c.resource, err = attributes.pairs()
	if err != nil {
		return err
	}
	c.resource["service.name"] = cmp.Or(service.value, c.resource["service.name"], "grit")
	return nil
}

// pairs reads a list such as "a=1,b=two%20words".
func (s setting) pairs() (map[string]string, error) {
	pairs := map[string]string{}
	for i, item := range strings.Split(s.value, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, value, found := strings.Cut(item, "=")
		name, nameErr := url.PathUnescape(strings.TrimSpace(name))
		value, valueErr := url.PathUnescape(strings.TrimSpace(value))
		if !found || name == "" || nameErr != nil || valueErr != nil {
			return nil, hint.With(fmt.Errorf("item %d of %s is not name=value", i+1, s.name), "put commas between items, and write a comma in a value as %%2C, and a percent sign as %%25")
		}
		pairs[name] = value
	}
	return pairs, nil
}

// readPEM does not name the path in an error, since people put the key itself in such a variable.
func (s setting) readPEM() ([]byte, error) {
	const most = 4 << 20
	f, err := os.Open(s.value)
	var data []byte
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, most))
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read the file that %s names: %w", s.name, errors.Unwrap(err)), "give the path of a file in PEM form")
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}
