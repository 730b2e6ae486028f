package registry

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/millrace/millrace/core/schemas"
)

const contentType = "application/vnd.schemaregistry.v1+json"

func (r *Registry) newRoutes() *http.ServeMux {
	routes, allowed := http.NewServeMux(), map[string][]string{}
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /{$}":            constant(r, struct{}{}),
		"GET /contexts":       constant(r, []string{"."}),
		"GET /schemas/types":  constant(r, []string{avroType}),
		"GET /v1/metadata/id": serve(r, (*call).identity),

		"GET /schemas":                   serve(r, (*call).allSchemas),
		"GET /schemas/ids/{id}":          serve(r, (*call).schemaByID),
		"GET /schemas/ids/{id}/schema":   serve(r, (*call).textByID),
		"GET /schemas/ids/{id}/subjects": serve(r, (*call).subjectsOfID),
		"GET /schemas/ids/{id}/versions": serve(r, (*call).versionsOfID),
		"GET /schemas/guids/{guid}":      serve(r, (*call).schemaByGUID),
		"GET /schemas/guids/{guid}/ids":  serve(r, (*call).idsOfGUID),

		"GET /subjects":                                           serve(r, (*call).subjects),
		"POST /subjects/{subject}":                                serve(r, (*call).lookup),
		"DELETE /subjects/{subject}":                              serve(r, (*call).deleteSubject),
		"GET /subjects/{subject}/versions":                        serve(r, (*call).versions),
		"POST /subjects/{subject}/versions":                       serve(r, (*call).register),
		"GET /subjects/{subject}/versions/{version}":              serve(r, (*call).version),
		"DELETE /subjects/{subject}/versions/{version}":           serve(r, (*call).deleteVersion),
		"GET /subjects/{subject}/versions/{version}/schema":       serve(r, (*call).versionText),
		"GET /subjects/{subject}/versions/{version}/referencedby": serve(r, (*call).referrers),

		"POST /compatibility/subjects/{subject}/versions":           serve(r, (*call).testCompatibility),
		"POST /compatibility/subjects/{subject}/versions/{version}": serve(r, (*call).testCompatibility),

		"GET /config":              serve(r, (*call).config),
		"PUT /config":              serve(r, (*call).setConfig),
		"DELETE /config":           serve(r, (*call).resetConfig),
		"GET /config/{subject}":    serve(r, (*call).config),
		"PUT /config/{subject}":    serve(r, (*call).setConfig),
		"DELETE /config/{subject}": serve(r, (*call).resetConfig),
		"GET /mode":                serve(r, (*call).mode),
		"PUT /mode":                serve(r, (*call).setMode),
		"DELETE /mode":             serve(r, (*call).resetMode),
		"GET /mode/{subject}":      serve(r, (*call).mode),
		"PUT /mode/{subject}":      serve(r, (*call).setMode),
		"DELETE /mode/{subject}":   serve(r, (*call).resetMode),
	} {
		method, path, _ := strings.Cut(pattern, " ")
		for _, spelling := range spellings(path) {
			routes.Handle(method+" "+spelling, handler)
			allowed[spelling] = append(allowed[spelling], method)
		}
	}
	for path, methods := range allowed {
		routes.HandleFunc(path, func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Allow", strings.Join(methods, ", "))
			refuse(w, request, schemas.WrongMethod.Errorf("HTTP 405 Method Not Allowed"))
		})
	}
	routes.HandleFunc("/", func(w http.ResponseWriter, request *http.Request) {
		refuse(w, request, schemas.NoSuchPath.Errorf("HTTP 404 Not Found"))
	})
	return routes
}

// spellings adds the path with a final slash, which some clients send.
func spellings(path string) []string {
	if strings.HasSuffix(path, "{$}") {
		return []string{path}
	}
	return []string{path, path + "/{$}"}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	defer r.requests.Add(-1)
	if r.requests.Add(1) > maxRequests {
		refuse(w, request, schemas.Busy.Errorf("The broker is already working on %d requests for schemas.", maxRequests))
		return
	}
	r.routes.ServeHTTP(w, request)
}

func constant[Answer any](r *Registry, answer Answer) http.HandlerFunc {
	return serve(r, func(*call) (Answer, error) { return answer, nil })
}

// streamed is an answer that may be too large to encode in one piece.
type streamed interface{ stream(io.Writer) error }

func serve[Answer any](r *Registry, handle func(*call) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), requestTime)
		defer cancel()
		c := &call{Registry: r, ctx: ctx, request: request, query: request.URL.Query()}
		defer func() { r.bodyBytes.Add(-c.held) }()
		if err := c.parsePath(); err != nil {
			refuse(w, request, err)
		} else if answer, err := handle(c); err != nil {
			refuse(w, request, err)
		} else {
			respond(w, request, http.StatusOK, answer)
		}
	}
}

func refuse(w http.ResponseWriter, request *http.Request, err error) {
	refusal, known := errors.AsType[*schemas.Error](err)
	if !known {
		refusal = &schemas.Error{Code: schemas.StoreFailed, Message: err.Error()}
	}
	respond(w, request, refusal.Code.Status(), refusal)
}

// respond has nobody to tell if the client has gone.
func respond[Answer any](w http.ResponseWriter, request *http.Request, status int, answer Answer) {
	w.Header().Set("Content-Type", contentType)
	if accept := request.Header.Get("Accept"); strings.Contains(accept, "application/json") && !strings.Contains(accept, contentType) {
		w.Header().Set("Content-Type", "application/json")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	out := bufio.NewWriter(w)
	if long, ok := any(answer).(streamed); ok {
		_ = long.stream(out)
	} else {
		_ = json.NewEncoder(out).Encode(answer)
	}
	_ = out.Flush()
}
