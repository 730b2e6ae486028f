// Package crash tests whole brokers on a simulated disk that loses power, fails
// and is damaged, and checks what they serve afterwards against what they had
// promised their clients.
//
// A seed fixes the load, the faults and what each power loss keeps. It does not
// fix how goroutines interleave, so a failing seed may need several runs.
// MILLRACE_CRASH_SEEDS sets how many seeds each scenario runs:
//
//	MILLRACE_CRASH_SEEDS=200 go test ./experiments/crash
//
// It is internal to Millrace and not offered as API.
package crash
