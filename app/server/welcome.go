package server

import (
	"cmp"
	"context"
	"fmt"

	"evalboard/app/auth"
	"evalboard/app/config"
	"evalboard/app/eval"
)

// welcome says where the server is and, until someone has signed up, how to get in.
func (s *Server) welcome(ctx context.Context, c config.Config, localToken string) (string, error) {
	base := cmp.Or(c.PublicURL, s.URL)
	text := fmt.Sprintf("evalboard is running at %s\n", base)
	var token string
	switch {
	case c.Dev:
		return text + "Sign-in is off (--dev).\n", nil
	case c.Stateless && c.OperatorToken != "":
		return text + "Nothing is stored. Sign in with the operator token.\n", nil
	case c.Stateless:
		text, token = text+"Nothing is stored. Sign in with this token, which lasts until the server stops.\n", localToken
	default:
		link, err := s.Services.Auth.SetupLink(ctx)
		if err != nil || link == "" {
			return text, err
		}
		text += fmt.Sprintf("\nCreate your operator account (this link works once):\n  %s%s\n", base, link)
		if token, err = s.firstToken(ctx, c); err != nil || token == "" {
			return text, err
		}
	}
	return text + fmt.Sprintf(`
Your API token, shown only now:
  export AGENTEVALS_TOKEN=%[2]s

Record a run:
  curl %[1]s/api/evals/runs -H "Authorization: Bearer %[2]s" \
    -d '{"agentName": "my-agent", "gradeResults": [{"graderId": "tests", "pass": true}]}'

Send an instrumented agent's traces:
  export OTEL_EXPORTER_OTLP_ENDPOINT=%[1]s
  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf
  export OTEL_EXPORTER_OTLP_HEADERS=x-api-key=%[2]s
  export OTEL_SERVICE_NAME=my-agent
`, base, token), nil
}

// firstToken makes a token on the very first start, unless the operator has set one.
func (s *Server) firstToken(ctx context.Context, c config.Config) (string, error) {
	claim := eval.NewID("start")
	first, err := s.Services.Store.Setting(ctx, "first start", claim)
	if err != nil || first != claim || c.OperatorToken != "" {
		return "", err
	}
	_, token, err := s.Services.Auth.CreateToken(ctx, auth.Operator("start-up"), "first start", eval.Operator)
	return token, err
}
