// Command agent is a synthetic target that gets worse after eight calls, and prints the alerts that it is sent.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"sync/atomic"
)

func main() {
	var calls atomic.Int64
	http.HandleFunc("POST /ask", func(w http.ResponseWriter, _ *http.Request) {
		output := "Issue a short-lived access token and a refresh token."
		if calls.Add(1) > 8 {
			output = "Store the password in a cookie."
		}
		fmt.Fprintf(w, `{"output": %q, "costUsd": 0.002}`, output)
	})
	http.HandleFunc("POST /alerts", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		log.Printf("alert: %s", body)
	})
	log.Print("the example agent is running at http://127.0.0.1:9100")
	log.Fatal(http.ListenAndServe("127.0.0.1:9100", nil))
}
