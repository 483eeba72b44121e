// Serve runs the mock model for tests that are not in Go. It prints its URL, and
// stops when its stdin closes. Beside the models' own routes, it has two:
//
//	POST /script/NAME    takes a list of replies, as [mockmodel.Server.Script]
//	GET  /seen/NAME      lists, for each request about that marker, the markers that it carried
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/stemma-store/stemma/internal/proof/mockmodel"
)

func main() {
	model := new(mockmodel.Server)
	mux := http.NewServeMux()
	mux.Handle("/", model)
	mux.HandleFunc("POST /script/{name}", func(w http.ResponseWriter, r *http.Request) {
		var replies []mockmodel.Reply
		if err := json.NewDecoder(r.Body).Decode(&replies); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		model.Script(r.PathValue("name"), replies...)
	})
	mux.HandleFunc("GET /seen/{name}", func(w http.ResponseWriter, r *http.Request) {
		seen := [][]string{}
		for _, request := range model.Requests(r.PathValue("name")) {
			seen = append(seen, request.Seen())
		}
		_ = json.NewEncoder(w).Encode(seen) // a test that has gone needs no answer
	})
	fmt.Println(httptest.NewServer(mux).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
