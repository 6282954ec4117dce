// Collector runs the OpenTelemetry Collector's own OTLP receiver. It is a module
// of its own, so that grit's depends on none of that.
//
//	collector ADDRESS FILE
//
// It prints "ready" once it listens, and ends with its stdin. It appends what it
// has decoded to FILE, a line of JSON for each request, as the Collector's file
// exporter does. While FILE.busy exists, its pipeline fails as an overloaded one would.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: collector ADDRESS FILE")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address, path string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	pipeline, err := consumer.NewTraces(func(_ context.Context, traces ptrace.Traces) error {
		if _, err := os.Stat(path + ".busy"); err == nil {
			return errors.New("the pipeline is busy")
		}
		line, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
		if err == nil {
			_, err = out.Write(append(line, '\n'))
		}
		return err
	})
	if err != nil {
		return err
	}

	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	config.Protocols.HTTP.GetOrInsertDefault().ServerConfig.NetAddr.Endpoint = address
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	otlp, err := factory.CreateTraces(ctx, settings, config, pipeline)
	if err != nil {
		return err
	}
	if err := otlp.Start(ctx, componenttest.NewNopHost()); err != nil {
		return err
	}
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, otlp.Shutdown(ctx))
}
