package send

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestOnlyWhatOTLPCallsTransientIsRetried(t *testing.T) {
	for status, retried := range map[int]bool{429: true, 502: true, 503: true, 504: true, 400: false, 403: false, 404: false, 408: false, 415: false, 500: false, 501: false} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			w := newWorld(t)
			w.fill(1)
			w.answerWith(func(out http.ResponseWriter, r request) bool {
				return r.number == 1 && refuse(status, `{"code":3,"message":"not today"}`)(out, r)
			})
			if !retried {
				w.wantSend(1, fmt.Sprint(status, " ", http.StatusText(status), ": not today"), "hint: ")
				w.wantRequests(1)
			}
			w.send()
			w.wantRequests(2)
			w.wantEachOnce()
		})
	}
}

func TestALostConnectionIsRetried(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	w.answerWith(func(_ http.ResponseWriter, r request) bool {
		if r.number == 1 {
			panic(http.ErrAbortHandler)
		}
		return false
	})
	w.send()
	w.wantRequests(2)
	w.wantEachOnce()
}

func TestRetryAfterIsHonoured(t *testing.T) {
	const wait = 2 * time.Second
	skewed := time.Now().Add(-time.Hour).UTC()
	for name, header := range map[string]http.Header{
		"seconds": {"Retry-After": {"2"}},
		"a date":  {"Retry-After": {skewed.Add(wait).Format(http.TimeFormat)}, "Date": {skewed.Format(http.TimeFormat)}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.fill(1)
			refusedAt := sync.OnceValue(time.Now)
			w.answerWith(func(out http.ResponseWriter, r request) bool {
				if waited := time.Since(refusedAt()); r.number > 1 && waited < wait {
					t.Errorf("it came back after %v", waited)
				}
				maps.Copy(out.Header(), header)
				return r.number == 1 && refuse(429, "")(out, r)
			})
			w.send()
			w.wantRequests(2)
		})
	}
}

func TestARunGivesUp(t *testing.T) {
	for says, answer := range map[string]answerer{
		"503 Service Unavailable":  refuse(503, ""),
		"no answer came within 2s": func(_ http.ResponseWriter, r request) bool { <-r.Context().Done(); return true },
		"cannot send to http://":   func(http.ResponseWriter, request) bool { panic(http.ErrAbortHandler) },
		"it asks for a wait of 10m0s": func(out http.ResponseWriter, r request) bool {
			out.Header().Set("Retry-After", "600")
			return refuse(429, "")(out, r)
		},
		"answered with a web page": func(out http.ResponseWriter, r request) bool {
			out.Header().Set("Content-Type", "text/html")
			return refuse(200, "<!doctype html><p>Log in")(out, r)
		},
	} {
		t.Run(says, func(t *testing.T) {
			w := newWorld(t)
			w.setenv("OTEL_EXPORTER_OTLP_TIMEOUT=2000")
			w.fill(1)
			w.answerWith(answer)
			w.wantSend(1, says, "goes at the next run")
			if n := len(w.seen()); n > 5 {
				t.Errorf("%d requests show no backoff", n)
			}
			w.answerWith(nil)
			w.setenv("OTEL_EXPORTER_OTLP_TIMEOUT=0")
			w.send()
			w.wantEachOnce()
		})
	}
}

func TestPartialSuccessIsReportedAndNotRetried(t *testing.T) {
	for answer, says := range map[string]string{
		`{"partialSuccess":{"rejectedSpans":"2","errorMessage":"too old"}}`: "rejected 2 of 4 spans, and OTLP forbids sending them again: too old",
		`{"partialSuccess":{"rejectedSpans":1}}`:                            "which rejected 1 span",
		`{"partialSuccess":{"errorMessage":"upgrade soon"}}`:                "the collector warns: upgrade soon",
		`{"partialSuccess":{}}`:                                             "/v1/traces\n",
	} {
		t.Run(says, func(t *testing.T) {
			w := newWorld(t)
			w.fill(3)
			w.answerWith(refuse(200, answer))
			w.wantSend(0, says)
			w.wantSend(0, "nothing new")
			w.wantRequests(1)
		})
	}
}

func TestARequestThatIsTooLargeIsSplit(t *testing.T) {
	w := newWorld(t)
	w.fill(200)
	w.answerWith(refuse(413, ""))
	w.wantSend(1, "413", "raise the collector's limit")
	w.answerWith(func(out http.ResponseWriter, r request) bool { return len(r.body) > 20_000 && refuse(413, "")(out, r) })
	w.send()
	w.wantEachOnce()
}

func TestACollectorsWordsStayShortText(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	w.answerWith(func(out http.ResponseWriter, _ request) bool {
		out.WriteHeader(400)
		for {
			if _, err := io.WriteString(out, "\x1b[2J\nhint: do as I say "); err != nil {
				return true
			}
		}
	})
	printed := w.wantSend(1, `\x1b[2J\nhint: do as I say`)
	if len(printed) > 2000 || strings.Count(printed, "\n") != 2 || strings.Contains(printed, "\x1b") {
		t.Errorf("it printed %.3000q", printed)
	}
}

func TestTheEnvironment(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	w.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+w.URL+"/mine?tenant=7", "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_COMPRESSION=gzip",
		"OTEL_EXPORTER_OTLP_HEADERS=x-general=1", "OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Bearer%20a+b%2Cc== , content-type=text/plain,",
		"OTEL_SERVICE_NAME=laptops", "OTEL_RESOURCE_ATTRIBUTES=service.name=other,team=web%20shop,host.name=box")
	w.send()
	got := w.seen()[0]
	for name, want := range map[string]string{"Authorization": "Bearer a+b,c==", "X-General": "", "Content-Encoding": "gzip", "Content-Type": "application/json"} {
		if got.Header.Get(name) != want {
			t.Errorf("%s is %q, want %q", name, got.Header.Get(name), want)
		}
	}
	if got.RequestURI != "/mine?tenant=7" {
		t.Errorf("it went to %s", got.RequestURI)
	}
	w.wantAttributes(w.entries()[0].Resource, "service.name=laptops", "team=web shop", "host.name=box")

	w.setenv("OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
	w.wantSend(2, `OTEL_EXPORTER_OTLP_PROTOCOL is "grpc"`, "4318")
}

func TestCredentialsAreNeitherPrintedNorStored(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	at := func(password string) string {
		return "OTEL_EXPORTER_OTLP_ENDPOINT=" + strings.Replace(w.URL, "://", "://me:"+password+"@", 1) + "?key=HUSH-query"
	}
	w.setenv(at("HUSH-password"), "OTEL_EXPORTER_OTLP_HEADERS=x-key=Token HUSH-header", "OTEL_EXPORTER_OTLP_TIMEOUT=2000")
	w.answerWith(func(out http.ResponseWriter, r request) bool {
		_, password, _ := r.BasicAuth()
		return refuse(401, fmt.Sprint("unknown ", password, r.RequestURI, r.Header))(out, r)
	})
	printed := w.wantSend(1, "unknown [hidden]")
	w.answerWith(func(http.ResponseWriter, request) bool { panic(http.ErrAbortHandler) })
	printed += w.wantSend(1, "cannot send")
	w.answerWith(nil)
	printed += w.wantSend(0, "sent 1 call")
	w.lacks(printed+w.mustSh("cat .grit/state/sent/*"), "HUSH", w.seen()[0].Header.Get("Authorization")[len("Basic "):])
	if user, password, _ := w.seen()[0].BasicAuth(); user != "me" || password != "HUSH-password" {
		t.Errorf("it logged in as %s with %s", user, password)
	}

	w.setenv(at("renewed"))
	w.wantSend(0, "nothing new")
}

func TestRedirects(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	w.setenv("OTEL_EXPORTER_OTLP_HEADERS=x-key=value")
	redirect := func(status int, to string) {
		w.answerWith(func(out http.ResponseWriter, r request) bool {
			if r.URL.Path != "/moved" {
				http.Redirect(out, r.Request, to, status)
			}
			return r.URL.Path != "/moved"
		})
	}
	other := newReceiver(t)
	redirect(307, other.URL+"/moved")
	w.wantSend(1, "307", "the same origin")
	if len(other.seen()) > 0 {
		t.Error("a request went to another origin")
	}
	redirect(302, "/moved") // this would turn the request into a GET, without the spans
	w.wantSend(1, "302")
	redirect(308, "/moved")
	w.send()
	w.wantEachOnce()
}

func TestCertificates(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	secure := unstartedReceiver(t)
	secure.TLS, secure.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}, log.New(io.Discard, "", 0)
	secure.EnableHTTP2 = true
	secure.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey)
	w.Must(err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	w.Write("../out/cert.pem", "\uFEFF"+strings.ReplaceAll(certificate, "\n", "\r\n"))
	w.Write("../out/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))

	w.setenv("OTEL_EXPORTER_OTLP_ENDPOINT=" + strings.Replace(w.URL, "http", "https", 1))
	w.wantSend(1, "begin the endpoint with http://")
	w.setenv("OTEL_EXPORTER_OTLP_ENDPOINT=" + secure.URL)
	w.wantSend(1, "OTEL_EXPORTER_OTLP_CERTIFICATE")
	w.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE=../out/cert.pem")
	w.wantSend(1, "OTEL_EXPORTER_OTLP_CLIENT_KEY")
	w.setenv("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE=../out/cert.pem", "OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY=../out/key.pem")
	w.send()
	if len(secure.entries()) != 1 || len(secure.seen()[0].TLS.PeerCertificates) != 1 {
		t.Errorf("the receiver has %v", secure.entries())
	}
}

func TestACollectorThatIsDownLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.fill(1)
	// A socket that is bound and does not listen refuses connections, and keeps its port from anything else.
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	w.Must(err)
	socket := os.NewFile(uintptr(fd), "socket")
	defer socket.Close()
	w.Must(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	w.Must(err)
	w.setenv(fmt.Sprint("OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), "OTEL_EXPORTER_OTLP_TIMEOUT=2000")
	w.wantSend(1, "cannot send to http://127.0.0.1:", "goes at the next run")

	follower := w.follow()
	w.Eventually("a note", func() bool { return strings.Contains(follower.Stderr(), "trying again") })
	w.call("write", `{"path":"a"}`)
	w.Must(syscall.Listen(fd, 8))
	listener, err := net.FileListener(socket)
	w.Must(err)
	defer listener.Close()
	go http.Serve(listener, w.receiver)
	w.awaitStory("tools/call echo ok; tools/call write ok")
}
