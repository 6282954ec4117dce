package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grit-mcp/grit/internal/base/hint"
	"github.com/grit-mcp/grit/internal/base/text"
	"github.com/grit-mcp/grit/internal/relay/remote"
)

const (
	maxAnswer  = 1 << 20 // bytes that are read of a response
	maxMessage = 500     // bytes that are shown of a collector's own words
	goesAgain  = "what was not sent goes at the next run"
)

// A collector is the receiving end of OTLP/HTTP.
type collector struct {
	*Config
	client    *http.Client
	userAgent string
	zipper    *gzip.Writer
}

func newCollector(config *Config, version string) *collector {
	transport := remote.NewTransport()
	transport.TLSClientConfig = config.tls
	return &collector{Config: config, client: &http.Client{Transport: transport, CheckRedirect: remote.SameRequestOnly}, userAgent: "grit/" + version}
}

// A receipt is what a collector says of a request that it has accepted, perhaps only in part.
type receipt struct {
	rejected int
	message  string
}

// A transientError is a failure after which OTLP has the same request sent again.
type transientError struct {
	error
	retryAfter time.Duration
}

func (e *transientError) Unwrap() error { return e.error }

// A tooLargeError is a refusal that a smaller request may escape.
type tooLargeError struct{ error }

func (e *tooLargeError) Unwrap() error { return e.error }

// compress returns the body as it is to be sent.
func (c *collector) compress(body []byte) []byte {
	if !c.gzip {
		return body
	}
	if c.zipper == nil {
		c.zipper, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	}
	var zipped bytes.Buffer
	c.zipper.Reset(&zipped)
	_, _ = c.zipper.Write(body) // a buffer does not fail
	_ = c.zipper.Close()
	return zipped.Bytes()
}

// post makes one attempt.
func (c *collector) post(ctx context.Context, body []byte) (receipt, error) {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.URL.String(), bytes.NewReader(body))
	if err != nil {
		return receipt{}, c.unreachable(err)
	}
	request.Header = c.endpoint.Header.Clone()
	request.Host = request.Header.Get("Host")
	request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), c.userAgent))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Del("Content-Encoding")
	if c.gzip {
		request.Header.Set("Content-Encoding", "gzip")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return receipt{}, c.unreachable(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status decides, and this only adds to it
	return c.interpret(response, answer)
}

func (c *collector) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, c.timeout)
}

// unreachable describes a request that got no response.
func (c *collector) unreachable(cause error) error {
	if withURL, ok := errors.AsType[*url.Error](cause); ok {
		cause = withURL.Err
	}
	said := c.quote(cause.Error())
	if errors.Is(cause, context.DeadlineExceeded) {
		said = fmt.Sprint("no answer came within ", c.timeout)
	}
	err := fmt.Errorf("cannot send to %s: %s", c.Address(), said)

	// Waiting does not mend a fault in TLS. The package reports the other side's objection as a remote error.
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	network, _ := errors.AsType[*net.OpError](cause)
	switch {
	case untrusted:
		return hint.With(err, "if the collector has a private authority, give its certificate in OTEL_EXPORTER_OTLP_CERTIFICATE")
	case network != nil && network.Op == "remote error":
		return hint.With(err, "if the collector wants a client's certificate, set OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY")
	case errors.Is(cause, http.ErrSchemeMismatch):
		return hint.With(err, "begin the endpoint with http://")
	}
	return &transientError{error: hint.With(err, "check that a collector takes OTLP over HTTP there, as most do on port 4318; %s", goesAgain)}
}

func (c *collector) interpret(response *http.Response, answer []byte) (receipt, error) {
	var body struct {
		Message        string `json:"message"`
		PartialSuccess struct {
			RejectedSpans jsontext.Value `json:"rejectedSpans"` // a number, or one in a string
			ErrorMessage  string         `json:"errorMessage"`
		} `json:"partialSuccess"`
	}
	// Not every receiver answers in JSON, or spells the names as OTLP does.
	_ = json.Unmarshal(answer, &body, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true))
	status := response.StatusCode
	isPage := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	if status/100 == 2 && isPage && bytes.HasPrefix(bytes.TrimSpace(answer), []byte("<")) {
		return receipt{}, hint.With(fmt.Errorf("%s answered with a web page, so it is no collector", c.Address()), "check the endpoint, and any proxy that wants a login; %s", goesAgain)
	}
	if status/100 == 2 {
		rejected, _ := strconv.Atoi(strings.Trim(string(body.PartialSuccess.RejectedSpans), `"`)) // without it, none was
		return receipt{max(rejected, 0), c.quote(body.PartialSuccess.ErrorMessage)}, nil
	}

	said := strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
	if body.Message == "" && !isPage {
		body.Message = string(answer)
	}
	if message := c.quote(body.Message); message != "" {
		said += ": " + message
	}
	err := fmt.Errorf("%s refused the spans: %s", c.Address(), said)
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return receipt{}, &transientError{hint.With(err, goesAgain), retryAfter(response.Header, time.Now())}
	case http.StatusRequestEntityTooLarge:
		return receipt{}, &tooLargeError{hint.With(err, "raise the collector's limit on the size of a request; %s", goesAgain)}
	}
	return receipt{}, hint.With(err, "%s; %s", adviceOn(status), goesAgain)
}

func adviceOn(status int) string {
	switch {
	case status/100 == 3:
		return "grit follows only a 307 or 308 at the same origin, so give the address that it leads to"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "give the collector's credentials in OTEL_EXPORTER_OTLP_HEADERS"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return "check the endpoint; OTEL_EXPORTER_OTLP_TRACES_ENDPOINT gives one to which no path is added"
	case status == http.StatusUnsupportedMediaType:
		return "grit sends JSON, so put an OpenTelemetry Collector before a service that takes only protobuf"
	}
	return "the collector's own log may say more"
}

// quote prepares words from the network for a message, which is escaped when it is printed.
func (c *collector) quote(said string) string {
	return text.Clip(c.hide(strings.TrimSpace(said)), maxMessage)
}
