package settings

import (
	"slices"
	"strings"
)

const listenerPrefix = "listener.name."

// scopedNames are the settings that a listener can have of its own, as listener.name.NAME.SETTING.
var scopedNames = slices.Concat(namesOf(tlsSettings), scopedLogins)

func namesOf[T any](table []setting[T]) (names []string) {
	for _, s := range table {
		names = append(names, s.name)
	}
	return names
}

// splitScoped takes listener.name.NAME.SETTING apart, with the name in capitals.
// Any other setting belongs to no listener.
func splitScoped(name string) (listener, setting string) {
	if rest, scoped := strings.CutPrefix(name, listenerPrefix); scoped {
		listener, setting, _ = strings.Cut(rest, ".")
		return strings.ToUpper(listener), setting
	}
	return "", name
}

// scoped returns the name of a listener's own setting, as it is kept in given.
func scoped(listener, setting string) string {
	return listenerPrefix + strings.ToLower(listener) + "." + setting
}

// nameFor returns the name under which a listener finds a setting: its own, if that is given.
func (b *Broker) nameFor(listener, setting string) string {
	if _, own := b.given[scoped(listener, setting)]; own {
		return scoped(listener, setting)
	}
	return setting
}
