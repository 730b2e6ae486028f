package avro

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	hamba "github.com/hamba/avro/v2"
)

// maxDigits bounds a decimal, whose conversion takes more than linear time. A
// decimal type with more precision is treated as its bytes.
const maxDigits = 1000

// logical is how a type's values are written in JSON. The zero logical is as the type itself.
type logical struct {
	clock *clock
	uuid  bool
	// precision is above 0 for a decimal.
	precision, scale int
}

// clock is a logical type that counts units of time from 1970, or from midnight.
type clock struct {
	kind   hamba.Type
	unit   time.Duration
	layout string
}

const (
	day         = 24 * time.Hour
	timeOfDay   = "15:04:05.999999999"
	localLayout = "2006-01-02T" + timeOfDay
)

var clocks = map[string]*clock{
	"date":                   {hamba.Int, day, time.DateOnly},
	"time-millis":            {hamba.Int, time.Millisecond, timeOfDay},
	"time-micros":            {hamba.Long, time.Microsecond, timeOfDay},
	"timestamp-millis":       {hamba.Long, time.Millisecond, time.RFC3339Nano},
	"timestamp-micros":       {hamba.Long, time.Microsecond, time.RFC3339Nano},
	"timestamp-nanos":        {hamba.Long, time.Nanosecond, time.RFC3339Nano},
	"local-timestamp-millis": {hamba.Long, time.Millisecond, localLayout},
	"local-timestamp-micros": {hamba.Long, time.Microsecond, localLayout},
	"local-timestamp-nanos":  {hamba.Long, time.Nanosecond, localLayout},
}

var (
	uuidForm        = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	numberForm      = regexp.MustCompile(`^(-?\d+)(?:\.(\d+))?(?:[eE]([-+]?\d{1,4}))?$`)
	belowNanosecond = regexp.MustCompile(`[.,]\d{9}0*[1-9]`)
)

// logicalOf ignores a logical type that is unknown or invalid, as Avro requires.
func logicalOf(parsed hamba.Schema) logical {
	var name string
	if typed, ok := parsed.(hamba.LogicalTypeSchema); ok && typed.Logical() != nil {
		if decimal, ok := typed.Logical().(*hamba.DecimalLogicalSchema); ok && decimal.Precision() <= maxDigits && !unfitSize(parsed) {
			return logical{precision: decimal.Precision(), scale: decimal.Scale()}
		}
		name = string(typed.Logical().Type())
	} else if primitive, ok := parsed.(*hamba.PrimitiveSchema); ok {
		name, _ = primitive.Prop("logicalType").(string) // The library knows no nanoseconds.
	}
	if c := clocks[name]; c != nil && c.kind == parsed.Type() {
		return logical{clock: c}
	}
	return logical{uuid: name == "uuid" && parsed.Type() == hamba.String}
}

func (c *clock) time(count int64) time.Time {
	if c.unit == day {
		return time.Unix(count*int64(day/time.Second), 0).UTC()
	}
	perSecond := int64(time.Second / c.unit)
	return time.Unix(count/perSecond, count%perSecond*int64(c.unit)).UTC()
}

// append writes a count as text, or as a number if the layout has no room for it.
func (c *clock) append(dst []byte, count int64) []byte {
	at := c.time(count)
	if at.Year() < 0 || at.Year() > 9999 || c.layout == timeOfDay && (count < 0 || count >= int64(day/c.unit)) {
		return strconv.AppendInt(dst, count, 10)
	}
	return append(at.AppendFormat(append(dst, '"'), c.layout), '"')
}

func (c *clock) parse(text string) (int64, error) {
	at, err := time.Parse(c.layout, text)
	if err != nil {
		at, err = c.parseLoosely(text)
	}
	if err != nil {
		return 0, fmt.Errorf("want a number or a text like %q, not %.60q", time.Date(2024, 12, 31, 23, 59, 30, 5e8, time.UTC).Format(c.layout), text)
	}
	if c.layout == timeOfDay {
		at = at.AddDate(1970, 0, 0)
	}
	count := at.Unix() / int64(day/time.Second)
	if c.unit != day {
		count = at.Unix()*int64(time.Second/c.unit) + int64(at.Nanosecond())/int64(c.unit)
	}
	if !c.time(count).Equal(at) || belowNanosecond.MatchString(text) {
		return 0, fmt.Errorf("%.60q cannot be counted exactly in units of %v", text, c.unit)
	}
	return count, nil
}

// parseLoosely takes a timestamp as databases and strftime write it: with a space
// before the time, or an offset that lacks its colon or its minutes.
func (c *clock) parseLoosely(text string) (at time.Time, err error) {
	for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
		if at, err = time.Parse(strings.Replace(c.layout, "Z07:00", offset, 1), strings.Replace(text, " ", "T", 1)); err == nil {
			break
		}
	}
	return at, err
}

// scaled returns a number times ten to the power of scale, which must be whole.
func scaled(number string, scale int) (*big.Int, error) {
	var parts []string
	if len(number) <= 3*maxDigits {
		parts = numberForm.FindStringSubmatch(number)
	}
	if parts == nil {
		return nil, errors.New("it is no number, or far too long")
	}
	exponent, _ := strconv.Atoi(parts[3]) // None is 0.
	whole, _ := new(big.Int).SetString(parts[1]+parts[2], 10)
	shift := int64(scale + exponent - len(parts[2]))
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(max(shift, -shift)), nil)
	if shift >= 0 {
		return whole.Mul(whole, power), nil
	}
	if _, rest := whole.QuoRem(whole, power, new(big.Int)); rest.Sign() != 0 {
		return nil, errors.New("it has too many digits after the point")
	}
	return whole, nil
}

// decimalBytes returns a decimal in two's complement, in size bytes or with 0 the fewest.
func (l logical) decimalBytes(number string, size int) ([]byte, error) {
	unscaled, err := scaled(number, l.scale)
	if err == nil && len(new(big.Int).Abs(unscaled).String()) > l.precision {
		err = errors.New("it has too many digits")
	}
	if err != nil {
		return nil, fmt.Errorf("%.60s does not fit decimal(%d,%d): %w", number, l.precision, l.scale, err)
	}
	negative := unscaled.Sign() < 0
	if negative {
		unscaled.Not(unscaled)
	}
	encoded := unscaled.FillBytes(make([]byte, max(size, unscaled.BitLen()/8+1)))
	for i := 0; negative && i < len(encoded); i++ {
		encoded[i] = ^encoded[i]
	}
	return encoded, nil
}

func (l logical) appendDecimal(dst, encoded []byte) ([]byte, error) {
	if len(encoded) > maxDigits {
		return dst, fmt.Errorf("a decimal has %d bytes, where the limit is %d", len(encoded), maxDigits)
	}
	unscaled := new(big.Int).SetBytes(encoded)
	if len(encoded) > 0 && encoded[0] >= 0x80 {
		unscaled.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(encoded))), unscaled)
		dst = append(dst, '-')
	}
	digits := unscaled.String()
	digits = strings.Repeat("0", max(l.scale+1-len(digits), 0)) + digits
	if dst = append(dst, digits[:len(digits)-l.scale]...); l.scale > 0 {
		dst = append(append(dst, '.'), digits[len(digits)-l.scale:]...)
	}
	return dst, nil
}

// unfitSize tells whether a fixed is empty, or far larger than any decimal.
func unfitSize(parsed hamba.Schema) bool {
	fixed, ok := parsed.(*hamba.FixedSchema)
	return ok && (fixed.Size() > maxDigits || fixed.Size() == 0)
}
