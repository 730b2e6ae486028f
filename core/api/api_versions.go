package api

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9\-.]*[a-zA-Z0-9])?$`)

// features are those by which clients choose a protocol. Their levels are fixed.
var features = []struct {
	name  string
	level int16
}{
	{"group.version", 1},
	{"transaction.version", 2},
}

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
	response.ApiKeys, response.FinalizedFeaturesEpoch = Advertised(), 0
	for _, f := range features {
		// Clients that ask with an older version cannot read a range that starts at 0.
		if request.Version >= 4 {
			response.SupportedFeatures = append(response.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{Name: f.name, MaxVersion: f.level})
		}
		response.FinalizedFeatures = append(response.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{Name: f.name, MinVersionLevel: f.level, MaxVersionLevel: f.level})
	}
}

// unsupportedAPIVersions tells a newer client, in the layout of version 0, which
// version to ask with.
func unsupportedAPIVersions() kmsg.Response {
	r, response := routeOf(kmsg.ApiVersions.Int16()), kmsg.NewPtrApiVersionsResponse()
	response.ErrorCode = kerr.UnsupportedVersion.Code
	response.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: r.key.Int16(), MinVersion: r.oldest, MaxVersion: r.newest}}
	return response
}
