package otlp

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/grit-mcp/grit/internal/base/hint"
)

// configWith takes the variables without their common start. It connects to nothing.
func configWith(flag string, variables ...string) (*Config, error) {
	return NewConfig(flag, func(name string) string {
		for _, variable := range variables {
			if value, ok := strings.CutPrefix(variable, strings.TrimPrefix(name, "OTEL_EXPORTER_OTLP_")+"="); ok {
				return value
			}
		}
		return ""
	})
}

func TestEndpoint(t *testing.T) {
	for _, c := range []struct{ flag, variables, want string }{
		{"", "", "http://localhost:4318/v1/traces"},
		{"", "ENDPOINT= TRACES_ENDPOINT=", "http://localhost:4318/v1/traces"},
		{"", "ENDPOINT=https://Otel.example", "https://otel.example/v1/traces"},
		{"", "ENDPOINT=http://otel.example:1/base/", "http://otel.example:1/base/v1/traces"},
		{"", "ENDPOINT=http://otel.example/a%2Fb?q=1#f", "http://otel.example/a%2Fb/v1/traces?q=1"},
		{"", "ENDPOINT=http://a.example TRACES_ENDPOINT=http://b.example", "http://b.example/"},
		{"", "TRACES_ENDPOINT=http://me:word@[::1]:2/own/", "http://[::1]:2/own/"},
		{"http://c.example/", "TRACES_ENDPOINT=http://b.example", "http://c.example/v1/traces"},
		{"http://c.example/v1/traces", "", "http://c.example/v1/traces"},
	} {
		config, err := configWith(c.flag, strings.Fields(c.variables)...)
		if err != nil {
			t.Errorf("%+v: %v", c, err)
		} else if got := config.endpoint.URL.String(); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestABadVariableIsNamedAndNoSecretQuoted(t *testing.T) {
	for _, variable := range []string{
		"ENDPOINT=otel.example:4318", "ENDPOINT=ftp://me:HUSH@otel.example", "TRACES_ENDPOINT=http://me:HUSH%zz@otel.example", "ENDPOINT=http://me:12/HUSH@otel.example",
		"HEADERS=Authorization: HUSH", "HEADERS=Authorization: Basic HUSH==", "HEADERS=a=HUSH%0D%0Ab: c", "HEADERS=a=HUSH%", "HEADERS==HUSH",
		"TIMEOUT=10s", "TIMEOUT=-1", "TRACES_TIMEOUT=99999999999", "COMPRESSION=zstd", "TRACES_PROTOCOL=grpc",
		"CERTIFICATE=HUSH", "CERTIFICATE=config.go", "CERTIFICATE=.", "CLIENT_KEY=HUSH", "OTEL_RESOURCE_ATTRIBUTES=team",
	} {
		name, _, _ := strings.Cut(variable, "=")
		_, err := configWith("", variable)
		if err == nil || hint.Of(err) == "" {
			t.Errorf("%s gives %v", variable, err)
		} else if said := hint.Describe(err); !strings.Contains(said, name) || strings.Contains(said, "HUSH") || strings.Contains(said, "%!") {
			t.Errorf("%s gives %s", variable, said)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "7": 7 * time.Second, "99999999999999999999": maxRetryAfter,
		"Mon, 02 Mar 2026 10:01:00 GMT": time.Minute, "Mon, 02 Mar 2026 09:00:00 GMT": 0, "Fri, 31 Dec 9999 23:59:59 GMT": maxRetryAfter,
	} {
		if got := retryAfter(http.Header{"Retry-After": {value}}, now); got != want {
			t.Errorf("%q gives %v, want %v", value, got, want)
		}
	}
}
