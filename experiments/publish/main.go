// Command publish writes everything that is generated from results: the verdicts,
// the index, each survey's page, the paper's data and figures, and the figures in
// the README and the manual. It measures nothing, and the same results always give
// the same files. Run it from the root of the repository.
//
// It is internal to Millrace and not offered as API.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/millrace/millrace/experiments/claims"
)

func main() {
	results := flag.String("results", "results", "the `folder` to read; it gets the verdicts, the index and the surveys' pages")
	out := flag.String("out", "", "the paper's `folder` (default paper, or for other results RESULTS/paper); with any other, no tracked file changes")
	check := flag.Bool("check", false, "write nothing, and fail if a file is not what the results give")
	pdf := flag.Bool("pdf", false, "also render the paper, with the typst on the PATH")
	if flag.Parse(); *check && *pdf {
		fmt.Fprintln(os.Stderr, "publish: -check writes nothing, so it does not go with -pdf")
		os.Exit(2)
	} else if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "publish: it takes only flags, and was given %q\n", flag.Arg(0))
		os.Exit(2)
	}
	where, err := locate(".", *results, *out)
	if err == nil {
		err = publish(where, *check, os.Stdout)
	}
	if err == nil && *pdf {
		if err = renderPDF(where); err == nil {
			fmt.Println("The paper is", filepath.Join(where.paper, paperPDF))
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "publish:", err)
		os.Exit(1)
	}
}

// places are the folders that are read and written.
type places struct {
	root, results, paper string
	// ownResults and ownPaper say that those are the repository's.
	ownResults, ownPaper bool
}

func locate(root, results, paper string) (places, error) {
	if _, err := os.Stat(filepath.Join(root, paperFolder, paperSource)); err != nil {
		return places{}, fmt.Errorf("run it from the root of the repository: %w", err)
	}
	where := places{root: root, results: results, paper: paper, ownResults: sameFolder(results, filepath.Join(root, "results"))}
	if paper == "" && where.ownResults {
		where.paper = filepath.Join(root, paperFolder)
	} else if paper == "" {
		where.paper = filepath.Join(results, paperFolder)
	}
	if where.ownPaper = sameFolder(where.paper, filepath.Join(root, paperFolder)); where.ownPaper && !where.ownResults {
		return places{}, errors.New("the repository's paper is made only from its own results: give -out another folder")
	}
	return where, nil
}

func sameFolder(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func publish(where places, check bool, log io.Writer) error {
	library, err := openLibrary(where.results)
	if err != nil {
		return err
	}
	found, err := library.findings()
	if err != nil {
		return err
	}
	generated, digest, err := generate(where, found)
	if err != nil {
		return err
	}
	evidence := claims.CheckEvidence(library.results, where.root, found.judged())
	if check {
		return errors.Join(generated.check(where), checkPDF(where, digest), library.checkReports(), checkSize(where.results, maxResultsBytes), evidence)
	}
	if err := generated.write(where); err != nil {
		return err
	}
	for _, judged := range found.claims {
		_, _ = fmt.Fprintf(log, "%-14s %s\n", judged.ID, judged.Finding.Verdict)
	}
	if found.whole().quick {
		_, _ = fmt.Fprintln(log, "These verdicts come from quick runs, and are not to be quoted.")
	}
	if evidence != nil {
		// Partial results still get their paper. Only the check refuses them.
		_, _ = fmt.Fprintln(log, "Warning:", evidence)
	}
	return nil
}

// generate returns every file by its path, and the digest of the paper's sources.
func generate(where places, found *findings) (_ files, digest string, err error) {
	generated := files{}
	if digest, err = addPaper(generated, where, found); err != nil {
		return nil, "", err
	}
	if where.ownPaper || !where.ownResults {
		err = addResultPages(generated, where.results, found)
	}
	if where.ownPaper {
		err = errors.Join(err, addManualPages(generated, where.root, found))
	}
	return generated, digest, err
}
