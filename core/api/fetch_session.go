package api

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// The epochs of a full request that asks for a session, and of one that does not.
	openingEpoch, sessionlessEpoch = 0, -1
	// sessionIdleTime is how long a session is safe from eviction after its last use.
	sessionIdleTime = 2 * time.Minute
	// maxSessionBytes bounds the memory of all sessions, in which a partition
	// takes its topic's name and about partitionBytes.
	maxSessionBytes, partitionBytes = 32 << 20, 128
)

// wanted is a partition that a client fetches, and what it was last told of it.
type wanted struct {
	fetchKey
	asked kmsg.FetchRequestTopicPartition
	told  marks
	// existed is set once the session has found the topic, whose id is then not unknown.
	existed bool
}

type fetchKey struct {
	topic     topicKey
	partition int32
}

// fetchSession lets a client name only the partitions that have changed, and be
// told only of those that have (KIP-227).
type fetchSession struct {
	id, epoch int32
	byID      bool
	used      time.Time
	// owner is the only principal that can use it or end it.
	owner string
	// partitions is in the order of reading, and is replaced, never changed.
	partitions []wanted
	bytes      int
}

// fetchSessions is safe for concurrent use, and its zero value is empty.
type fetchSessions struct {
	mu    sync.Mutex
	byID  map[int32]*fetchSession
	bytes int
}

func (s *fetchSessions) drop(id int32) {
	if session := s.byID[id]; session != nil {
		s.bytes -= session.bytes
		delete(s.byID, id)
	}
}

// keep stores a session that is not stored, if there is room, and otherwise sets
// its id to 0.
func (s *fetchSessions) keep(session *fetchSession, slots int) {
	session.bytes = 0
	for _, w := range session.partitions {
		session.bytes += partitionBytes + len(w.topic.name)
	}
	fits := func() bool { return len(s.byID) < slots && s.bytes+session.bytes <= maxSessionBytes }
	for id, other := range s.byID {
		if fits() {
			break
		}
		if session.used.Sub(other.used) > sessionIdleTime {
			s.drop(id)
		}
	}
	if !fits() {
		session.id = 0
		return
	}
	if s.byID == nil {
		s.byID = map[int32]*fetchSession{}
	}
	for session.id == 0 || s.byID[session.id] != nil {
		session.id = rand.Int32()
	}
	s.byID[session.id], s.bytes = session, s.bytes+session.bytes
}

// merge lays a request's partitions over those known. Of one named twice, the last counts.
func merge(known []wanted, request *kmsg.FetchRequest) []wanted {
	partitions, places := slices.Clone(known), make(map[fetchKey]int, len(known))
	for i, w := range known {
		places[w.fetchKey] = i
	}
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			key := fetchKey{topicKey{topic.Topic, topic.TopicID}, p.Partition}
			if place, has := places[key]; has {
				partitions[place].asked = p
			} else {
				places[key], partitions = len(partitions), append(partitions, wanted{key, p, noMarks, false})
			}
		}
	}
	if known == nil || len(request.ForgottenTopics) == 0 {
		return partitions
	}
	for _, topic := range request.ForgottenTopics {
		for _, p := range topic.Partitions {
			delete(places, fetchKey{topicKey{topic.Topic, topic.TopicID}, p})
		}
	}
	return slices.DeleteFunc(partitions, func(w wanted) bool { _, kept := places[w.fetchKey]; return !kept })
}

// resume returns the partitions that a request stands for, and its session as of
// the request. The session's id is 0 if it has none.
func (s *fetchSessions) resume(request *kmsg.FetchRequest, owner string, slots int) (fetchSession, error) {
	if request.Version < 7 {
		return fetchSession{partitions: merge(nil, request)}, nil
	}
	if request.SessionEpoch == openingEpoch || request.SessionEpoch == sessionlessEpoch {
		return s.open(request, owner, slots), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.byID[request.SessionID]
	switch {
	case session == nil || session.owner != owner:
		return fetchSession{}, kerr.FetchSessionIDNotFound
	case session.epoch != request.SessionEpoch:
		return fetchSession{}, kerr.InvalidFetchSessionEpoch
	case session.byID != (request.Version >= topicIDFetch):
		return fetchSession{}, kerr.FetchSessionTopicIDError
	}
	session.partitions, session.epoch, session.used = merge(session.partitions, request), session.epoch%math.MaxInt32+1, time.Now()
	if s.drop(session.id); len(session.partitions) == 0 {
		session.id = 0
	} else {
		s.keep(session, slots)
	}
	return *session, nil
}

func (s *fetchSessions) open(request *kmsg.FetchRequest, owner string, slots int) fetchSession {
	session := fetchSession{epoch: 1, owner: owner, byID: request.Version >= topicIDFetch, used: time.Now(), partitions: merge(nil, request)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.byID[request.SessionID]; old != nil && old.owner == owner {
		s.drop(old.id)
	}
	if request.SessionEpoch == openingEpoch {
		s.keep(&session, slots)
	}
	return session
}

// remember notes what the client is being told. With rotate, partitions that gave
// records go last, so that the byte limit cannot starve the others.
func (s *fetchSessions) remember(session fetchSession, partitions []*fetched, rotate bool) {
	if session.id == 0 {
		return
	}
	told := make([]wanted, 0, len(partitions))
	for _, withRecords := range []bool{false, true} {
		for _, f := range partitions {
			if (rotate && f.records.Length > 0) == withRecords {
				w := f.wanted
				w.told = f.marks()
				told = append(told, w)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if kept := s.byID[session.id]; kept != nil && kept.epoch == session.epoch {
		kept.partitions = told
	}
}
