package server

import (
	"cmp"
	"context"
	"fmt"

	"evalboard/app/auth"
	"evalboard/app/config"
	"evalboard/app/eval"
)

// welcome says where the server is, how to send it data and, until someone has signed up, how to get in.
func (s *Server) welcome(ctx context.Context, c config.Config, localToken string) (string, error) {
	base := cmp.Or(c.PublicURL, s.URL)
	text := fmt.Sprintf("evalboard is running at %s\n", base)
	if s.OTLPHTTP != "" {
		text += fmt.Sprintf("OTLP/HTTP is there too, and at %s\n", s.OTLPHTTP)
	}
	if s.OTLPGRPC != "" {
		text += fmt.Sprintf("OTLP/gRPC is at %s\n", s.OTLPGRPC)
	}
	access, token, err := s.wayIn(ctx, c, base, localToken)
	text += access
	if token != "" {
		text += "\nYour API token, shown only now. It has the operator's rights, so give a shared agent or CI\n" +
			"its own, from Settings or `evalboard token create NAME`:\n  export AGENTEVALS_TOKEN=" + token + "\n"
	}
	return text + fmt.Sprintf(`
Record a run:
  curl %[1]s/api/evals/runs -H "Authorization: Bearer %[2]s" \
    -d '{"agentName": "my-agent", "gradeResults": [{"graderId": "tests", "pass": true}]}'

Send an instrumented agent's traces:
  export OTEL_EXPORTER_OTLP_ENDPOINT=%[1]s
  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf
  export OTEL_EXPORTER_OTLP_HEADERS=x-api-key=%[2]s
  export OTEL_SERVICE_NAME=my-agent
  export OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true
`, base, cmp.Or(token, "$AGENTEVALS_TOKEN")), err
}

// wayIn says how to sign in, and returns a token if this start has one to show.
func (s *Server) wayIn(ctx context.Context, c config.Config, base, localToken string) (text, token string, err error) {
	switch {
	case c.Dev:
		return "Sign-in is off (--dev), so no token is needed.\n", "", nil
	case c.Stateless && c.OperatorToken != "":
		return "Nothing is stored. Sign in with the operator token.\n", "", nil
	case c.Stateless:
		return "Nothing is stored. Sign in with this token, which lasts until the server stops.\n", localToken, nil
	}
	link, err := s.Services.Auth.SetupLink(ctx)
	if err != nil || link == "" {
		return "", "", err
	}
	token, err = s.firstToken(ctx, c)
	return fmt.Sprintf("\nCreate your operator account (this link works once):\n  %s%s\n", base, link), token, err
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
