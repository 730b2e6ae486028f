package metrics

import (
	"slices"
	"testing"
)

func TestTheSeriesThatAreKeptAreThoseMostBehind(t *testing.T) {
	lags := map[consumed]int64{{"a", "t"}: 0, {"b", "u"}: 5, {"b", "t"}: 5, {"c", "t"}: 9}
	if got := mostBehind(lags, 2); !slices.Equal(got, []consumed{{"c", "t"}, {"b", "t"}}) || len(mostBehind(lags, 4)) != 4 {
		t.Errorf("kept %v", got)
	}
}
