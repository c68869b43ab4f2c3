web: bin/evalboard serve --host 0.0.0.0 --otlp-http-port 0 --otlp-grpc-port 0
