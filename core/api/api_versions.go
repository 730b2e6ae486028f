package api

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9\-.]*[a-zA-Z0-9])?$`)

// Advertised lists the requests and versions that are served.
func Advertised() []kmsg.ApiVersionsResponseApiKey {
	keys := make([]kmsg.ApiVersionsResponseApiKey, len(routes))
	for i, r := range routes {
		keys[i] = kmsg.ApiVersionsResponseApiKey{ApiKey: r.key.Int16(), MinVersion: r.oldest, MaxVersion: r.newest}
	}
	return keys
}

func (call) apiVersions(request *kmsg.ApiVersionsRequest, response *kmsg.ApiVersionsResponse) {
	if request.Version >= 3 && (!softwareName.MatchString(request.ClientSoftwareName) || !softwareName.MatchString(request.ClientSoftwareVersion)) {
		response.ErrorCode = kerr.InvalidRequest.Code
		return
	}
	response.ApiKeys = Advertised()
}

// unsupportedAPIVersions tells a newer client, in the layout of version 0, which
// version to ask with.
func unsupportedAPIVersions() kmsg.Response {
	r, response := routeOf(kmsg.ApiVersions.Int16()), kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = kerr.UnsupportedVersion.Code
	response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: r.key.Int16(), MinVersion: r.oldest, MaxVersion: r.newest}}
	return response
}
