package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Page returns the compatibility page with its generated tables made anew. Each
// stands between a comment that names it and "<!-- end -->".
func Page(page string, advertised []kmsg.ApiVersionsResponseApiKey, table []Deliberate) (string, error) {
	apis := []string{"| API | key | versions |", "|---|---|---|"}
	for _, api := range advertised {
		versions := fmt.Sprint(api.MinVersion)
		if api.MaxVersion > api.MinVersion {
			versions += fmt.Sprint("–", api.MaxVersion)
		}
		apis = append(apis, fmt.Sprintf("| %s | %d | %s |", kmsg.NameForKey(api.ApiKey), api.ApiKey, versions))
	}
	differences := []string{"| difference | reason |", "|---|---|"}
	for _, entry := range table {
		differences = append(differences, fmt.Sprintf("| %s | %s |", entry.What, entry.Why))
	}
	for source, rows := range map[string][]string{"core/api/table.go": apis, "experiments/differential/deliberate.go": differences} {
		begin, end := "<!-- generated from "+source+" -->\n", "<!-- end -->"
		before, rest, begun := strings.Cut(page, begin)
		_, after, ended := strings.Cut(rest, end)
		if !begun || !ended {
			return "", fmt.Errorf("the page has no place for the table from %s", source)
		}
		page = before + begin + "\n" + strings.Join(rows, "\n") + "\n\n" + end + after
	}
	return page, nil
}
