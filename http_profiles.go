package millrace

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"
)

// Package net/http/pprof is not used. Importing it would put the profiles on the
// default HTTP server of every program that embeds a broker, and it serves the
// command line, which can hold a password.

const maxProfileSeconds = 300

// serveProfile answers as "go tool pprof" and "go tool trace" expect.
func serveProfile(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch name := r.PathValue("profile"); {
	case name == "":
		index := "profile\ntrace\n"
		for _, profile := range pprof.Profiles() {
			index += profile.Name() + "\n"
		}
		_, _ = io.WriteString(w, index)
	case name == "profile":
		serveRecording(w, r, "30", pprof.StartCPUProfile, pprof.StopCPUProfile)
	case name == "trace":
		serveRecording(w, r, "1", trace.Start, trace.Stop)
	case pprof.Lookup(name) == nil:
		http.Error(w, "there is no such profile; /debug/pprof/ lists them", http.StatusNotFound)
	case r.URL.Query().Has("seconds"):
		http.Error(w, "only profile and trace take seconds; compare two of this one with go tool pprof -base", http.StatusBadRequest)
	default:
		debug, _ := strconv.Atoi(r.URL.Query().Get("debug"))
		_ = pprof.Lookup(name).WriteTo(w, debug) // Only the client's leaving fails it.
	}
}

func serveRecording(w http.ResponseWriter, r *http.Request, usualSeconds string, start func(io.Writer) error, stop func()) {
	seconds, err := strconv.ParseFloat(cmp.Or(r.URL.Query().Get("seconds"), usualSeconds), 64)
	if valid := err == nil && seconds > 0 && seconds <= maxProfileSeconds; !valid {
		http.Error(w, fmt.Sprintf("seconds must be above 0, and at most %d", maxProfileSeconds), http.StatusBadRequest)
		return
	}
	length, control := time.Duration(seconds*float64(time.Second)), http.NewResponseController(w)
	// The read deadline would end the request's context. Both fail only on a closed connection.
	deadline := time.Now().Add(length + httpTimeout)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := start(w); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer stop()
	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}
}
