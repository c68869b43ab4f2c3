package trace

import (
	"cmp"
	"slices"
	"strings"
)

// jaegerTrace collects one entry of a Jaeger export. Its processes may follow its spans.
type jaegerTrace struct {
	id        string
	spans     []Span
	processOf []string
	processes map[string]Attrs
}

func (r *reader) jaegerField(t *jaegerTrace, key string) {
	switch key {
	case "traceID":
		t.id = r.text()
	case "spans":
		r.list(func() { r.jaegerSpan(t) })
	case "processes":
		t.processes = map[string]Attrs{}
		r.object(func(id string) { t.processes[id] = r.jaegerProcess() })
	}
}

func (r *reader) jaegerSpan(t *jaegerTrace) {
	var s Span
	var process string
	var micros int64
	r.object(func(key string) {
		switch key {
		case "traceID":
			s.TraceID = r.text()
		case "spanID":
			s.ID = r.text()
		case "operationName":
			s.Name = r.text()
		case "startTime":
			s.Start = r.integer() * 1000
		case "duration":
			micros = r.integer()
		case "tags":
			s.Attrs = r.jaegerTags()
		case "processID":
			process = r.text()
		case "process":
			s.Resource = r.jaegerProcess()
		case "references":
			r.list(func() { s.Parent = cmp.Or(s.Parent, r.jaegerParent()) })
		case "logs":
			r.list(func() { s.Events = append(s.Events, r.jaegerLog()) })
		default:
			r.raw()
		}
	})
	s.End = s.Start + micros*1000
	s.Scope = s.Attrs.Text("otel.scope.name", "otel.library.name")
	s.Failed = s.Attrs.Text("error") == "true"
	t.spans = append(t.spans, s)
	t.processOf = append(t.processOf, process)
}

func (r *reader) jaegerParent() string {
	var kind, id string
	r.object(func(key string) {
		switch value := r.text(); key {
		case "refType":
			kind = value
		case "spanID":
			id = value
		}
	})
	if kind != "CHILD_OF" {
		return ""
	}
	return id
}

func (r *reader) jaegerLog() (e Event) {
	r.object(func(key string) {
		switch key {
		case "timestamp":
			e.Time = r.integer() * 1000
		case "fields":
			e.Attrs = r.jaegerTags()
		default:
			r.raw()
		}
	})
	e.Name = e.Attrs.Text("event")
	return e
}

func (r *reader) jaegerProcess() (attrs Attrs) {
	r.object(func(key string) {
		switch key {
		case "serviceName":
			attrs = append(attrs, r.attr("service.name"))
		case "tags":
			attrs = append(attrs, r.jaegerTags()...)
		default:
			r.raw()
		}
	})
	return attrs
}

func (r *reader) jaegerTags() Attrs {
	r.attrs = r.attrs[:0]
	r.list(func() {
		var tag Attr
		r.object(func(key string) {
			switch key {
			case "key":
				tag.Key = r.text()
			case "value":
				tag = r.attr(tag.Key)
			default:
				r.raw()
			}
		})
		r.attrs = append(r.attrs, tag)
	})
	return slices.Clone(r.attrs)
}

func (t *jaegerTrace) batch(hadNUL bool) Batch {
	b := Batch{Spans: t.spans[:0], HadNUL: hadNUL}
	for i, s := range t.spans {
		s.TraceID = jaegerID(cmp.Or(s.TraceID, t.id), traceIDBytes)
		s.ID, s.Parent = jaegerID(s.ID, spanIDBytes), jaegerID(s.Parent, spanIDBytes)
		if s.Resource == nil {
			s.Resource = t.processes[t.processOf[i]]
		}
		b.addSpan(s)
	}
	return b
}

// jaegerID restores the leading zeros that Jaeger leaves off.
func jaegerID(id string, size int) string {
	if len(id) >= 2*size || strings.HasSuffix(id, "=") {
		return id
	}
	return strings.Repeat("0", 2*size-len(id)) + id
}
