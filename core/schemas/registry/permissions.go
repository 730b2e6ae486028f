package registry

import (
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/core/schemas"
)

// Authorizer tells whether the ACLs allow a request's user an operation on a resource.
type Authorizer func(r *http.Request, operation kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool

const clusterResource = "kafka-cluster"

// topicOf returns the topic whose ACLs govern a subject.
func topicOf(subject string) string {
	if topic, found := strings.CutSuffix(subject, "-value"); found {
		return topic
	}
	return strings.TrimSuffix(subject, "-key")
}

// authorize asks for an operation on a subject's topic, or on the cluster for Global.
func (c *call) authorize(operation kmsg.ACLOperation, subject string) error {
	resource, kind, name := kmsg.ACLResourceTypeTopic, "topic", topicOf(subject)
	if subject == schemas.Global {
		resource, kind, name = kmsg.ACLResourceTypeCluster, "cluster", clusterResource
	}
	if !c.permits(c.request, operation, resource, name) {
		return schemas.Forbidden.Errorf("The user lacks the %s permission on %s '%s'.", operation, kind, name)
	}
	return nil
}
