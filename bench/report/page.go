package report

import (
	"bytes"
	_ "embed" // for the template
	"encoding/base64"
	"fmt"
	"html/template"
	"path/filepath"

	"github.com/millrace/millrace/bench/plots"
	"github.com/millrace/millrace/bench/stored"
)

// PageFile is the name of a folder's web page.
const PageFile = "report.html"

// Page is a web page that needs no other file. All its text is escaped.
type Page struct {
	Title    string
	Subtitle string
	Lead     string   // the conclusion
	Findings []string // what else the reader must know, each on a line below it
	Warnings []string
	Opening  *Opening
	Sections []Section
}

// Opening is what stands with the conclusion on a page's first screen.
type Opening struct {
	Image      *Image
	Conditions []Fact
	Caveats    []string // what the figures are not
}

// Section is shown in the order of its fields. Any may be empty.
type Section struct {
	Heading string
	Facts   []Fact
	Table   Table
	Notes   []string
	Images  []Image
	Code    string
}

// Image is a figure that has been drawn, and can be put in a page.
type Image struct {
	Title  string
	Source template.URL
	File   string // the SVG's name in its folder
}

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Parse(pageSource))

// Write saves the page as PageFile in dir.
func (p Page) Write(dir string) error {
	var out bytes.Buffer
	if err := pageTemplate.Execute(&out, p); err != nil {
		return err
	}
	return writeFile(dir, PageFile, out.Bytes())
}

// WriteFigure saves a figure in dir as name.svg and name.png.
func WriteFigure(dir, name string, figure *plots.Figure) (Image, error) {
	vector, err := figure.SVG()
	if err != nil {
		return Image{}, fmt.Errorf("draw %s: %w", name, err)
	}
	raster, err := figure.PNG()
	if err != nil {
		return Image{}, fmt.Errorf("draw %s: %w", name, err)
	}
	if err := writeFile(dir, name+".svg", vector); err != nil {
		return Image{}, err
	}
	// As an image an SVG can run no script, whatever its text.
	source := template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(vector))
	return Image{figure.Title, source, name + ".svg"}, writeFile(dir, name+".png", raster)
}

func writeFile(dir, name string, content []byte) error {
	return stored.Replace(filepath.Join(dir, name), content)
}
