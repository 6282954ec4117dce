package testkit

import (
	"encoding/json"
	"strings"
)

// A Span is one that a collector has received.
type Span struct {
	TraceID, SpanID, ParentSpanID, Name string
	StartTimeUnixNano, EndTimeUnixNano  string
	Kind                                int
	Status                              struct {
		Code    int
		Message string
	}
	Attributes Attributes
	Resource   Attributes `json:"-"`
}

// Attributes has each value as text, and the items of a list with commas between them.
type Attributes map[string]string

type anyValue struct {
	StringValue, IntValue string
	BoolValue             bool
	ArrayValue            struct{ Values []anyValue }
}

func (v anyValue) String() string {
	if v.BoolValue {
		return "true"
	}
	var items []string
	for _, item := range v.ArrayValue.Values {
		items = append(items, item.String())
	}
	return v.StringValue + v.IntValue + strings.Join(items, ",")
}

// UnmarshalJSON reads OTLP's list of keys and values.
func (a *Attributes) UnmarshalJSON(data []byte) error {
	var list []struct {
		Key   string
		Value anyValue
	}
	err := json.Unmarshal(data, &list)
	*a = Attributes{}
	for _, attribute := range list {
		(*a)[attribute.Key] = attribute.Value.String()
	}
	return err
}

// ParseSpans reads requests in OTLP's JSON, one to a line.
func ParseSpans(requests string) (spans []Span, _ error) {
	for line := range strings.Lines(requests) {
		var request struct {
			ResourceSpans []struct {
				Resource   struct{ Attributes Attributes }
				ScopeSpans []struct{ Spans []Span }
			}
		}
		if err := json.Unmarshal([]byte(line), &request); err != nil {
			return nil, err
		}
		for _, resource := range request.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for _, span := range scope.Spans {
					span.Resource = resource.Resource.Attributes
					spans = append(spans, span)
				}
			}
		}
	}
	return spans, nil
}
