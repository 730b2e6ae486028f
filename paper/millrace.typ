// Render it with `just paper`. No measured number belongs in this file, nor any
// sentence that other results could make false: those come from generated/data.json.

#import "layout.typ": *
#import "diagram.typ": diagram

#let (versus, latency, machine, tls, self, faults) = data.passages

// The sources, in the order of their numbers.
#let sources = (
  kafka: ([Apache Kafka 4.0 documentation. _Design._], "kafka.apache.org/40/design/design"),
  raft: ([D. Ongaro. _Consensus: Bridging Theory and Practice._ Dissertation, Stanford University, 2014.], "purl.stanford.edu/qr033xr6097"),
  wrk2: ([G. Tene. _wrk2: a constant throughput, correct latency recording variant of wrk._], "github.com/giltene/wrk2"),
  netdb: (
    [J. Kreps, N. Narkhede and J. Rao. _Kafka: a Distributed Messaging System for Log Processing._ NetDB, 2011.],
    "www.odbms.org/2011/01/kafka-a-distributed-messaging-system-for-log-processing",
  ),
  linkedin: (
    [_Benchmarking Apache Kafka: 2 Million Writes Per Second (On Three Cheap Machines)._ Read in a summary at],
    "www.engineering.fyi/article/benchmarking-apache-kafka-2-million-writes-per-second-on-three-cheap-machines",
  ),
  confluent: ([Confluent. _Benchmarking Apache Pulsar, Kafka, and RabbitMQ._], "www.confluent.io/blog/kafka-fastest-messaging-system"),
  openmessaging: ([_The OpenMessaging Benchmark Framework._], "openmessaging.cloud/docs/benchmarks"),
  rabbitmq: ([P. Dobbelaere and K. Sheykh Esmaili. _Kafka versus RabbitMQ._ 2017.], "arxiv.org/abs/1709.00333"),
  vanlightly: (
    [J. Vanlightly. _Kafka vs Redpanda Performance: Do the claims add up?_ 2023.],
    "jack-vanlightly.com/blog/2023/5/15/kafka-vs-redpanda-performance-do-the-claims-add-up",
  ),
  jepsen: (
    [D. Rystsov. _Redpanda's official Jepsen report: What we fixed, and what we shouldn't._ 2022.],
    "redpanda.com/blog/redpanda-official-jepsen-report-and-analysis",
  ),
)
#let source(key) = [~\[#(sources.keys().position(other => other == key) + 1)\]]

#show: paper.with(
  title: "Millrace: putting the claims about Kafka's design to the test",
  author: "The Millrace project",
  abstract: [
    Much of what is said about Apache Kafka's design is repeated more often than it is measured. We built Millrace, a
    broker in Go that speaks Kafka's protocol and uses its segment log as its Raft log, and a laboratory that gives both
    brokers the same loads and audits the records. #data.tally

    #joined(part(versus, "headline"))

    #joined(part(machine, "headline")) #data.headline_setting That is not a cluster on a
    network, and we wrote one of the two contestants.
  ],
)

= The question

Kafka stores each partition as a log that is only appended to, leaves caching and flushing to the kernel, sends
file ranges straight to sockets, and lets consumers pull and keep their own place#source("kafka"). From that design a
body of lore has grown: a cheap machine does a million messages a second, the amount stored does not matter, throughput
grows with partitions, and so on. Such claims tend to travel without their conditions.

We ask two things. *Which of these claims hold, and under what conditions?* A claim about a design should hold for a
second implementation of it, so each is tried on Millrace and, where it concerns Kafka, on Apache Kafka too. And
*what does a broker gain or lose by building the same log on Raft*#source("raft"), without a JVM, when both make the
same promise of durability?

@sec-design describes the broker and @sec-method the method. @sec-broker sets Millrace beside Kafka and beside the
machine. @sec-claims takes the claims in turn, and @verdicts has every verdict on one page. A program writes every
measured number, table and plot in this report from the runs stored in the repository's `results/`, as well as each
sentence that depends on them.

= The design <sec-design>

#figure(
  diagram, placement: auto, scope: "parent",
  caption: [One write in Millrace. Solid arrows carry records, and dashed ones only positions. Records never enter the Raft library.],
) <one-write>

Kafka is fast partly because it does not wait for the disk. A stock Raft library is safe because it does, and beside a
broker's own log it would write every byte twice. Millrace makes the segment log the Raft log, writes each record once
on each replica, and runs the flush beside Raft instead of inside it (@one-write).

*One write.* An event loop reads a request into a pooled buffer, within a budget of bytes. The batch is checked where
it lies, stamped with its offset and the leader's epoch, and queued. Each partition is a Raft group, which is asked for
one empty entry, a _slot_, for each batch. When the library saves the slots, Millrace's log store writes as many batches
from the queue with one system call. The same bytes go to followers and consumers by `sendfile`. Batches that arrive
together share a proposal, a write and a flush, and small flushes of many partitions share one journal file.

*The flush gate.* Raft is told of a follower's entries only as far as both that follower and the leader have flushed. A
commit therefore means "flushed on a majority", with no flush of records in Raft's own path. What replicas have merely
written moves a second mark, which a topic may choose to answer at with `write.caching=true` (@promises).

#figure(
  ruled(
    ("Setting", "Answered once the batch is", "Can be lost to"),
    (
      ([`acks=0`], [never answered], [anything]),
      ([`acks=1`], [written on the leader], [a change of leader, or its power loss]),
      ([`acks=all`, caching], [written on a majority], [one machine's power loss]),
      ([`acks=all`, default], [flushed on a majority], [the loss of most disks]),
      ([Kafka, `acks=all`], [written on each in-sync replica], [power loss on all of those]),
    ),
    columns: (auto, 1fr, 1fr),
  ),
  kind: table, placement: auto, caption: [What an acknowledgement promises, on Millrace and in the last row on Kafka at its default.],
) <promises>

*The log.* A segment holds Kafka's batches back to back, beside a sparse index of offsets and times. A checkpoint
records the segments and the producers' state at a mark that is committed and flushed, and recovery reads only what lies
past it. Retention stores a checkpoint without the old segments and then unlinks them. Replicas free the cached pages
that no consumer is expected to read again, so that new writes reuse them.

*The cluster.* Metadata, consumer groups and transactions are further Raft groups in the same process. Leaders
announce themselves, so a failover needs no controller. The price of Raft is availability: a partition needs a majority
of its replicas, where Kafka can go on with one. In return one slow follower of three need delay nothing, where Kafka waits for it until
it leaves the in-sync set (ISR).

= The method <sec-method>

#data.setting #data.provenance

*Equal promises.* Unless a result says otherwise it uses the _main pairing_: Kafka at its default, against Millrace
with `write.caching=true` and `min.insync.replicas` equal to the number of replicas. At `acks=all` both then answer once
every replica has written the batch, and neither waits for a flush. This is weaker than Millrace's own default. Kafka
runs in KRaft mode with the JVM flags of its start script, and is warmed under load before it is timed. Payloads are
incompressible unless stated, and MB means 10#super[6] bytes.

*Two drivers.* The _client driver_ is franz-go, an ordinary client, and shows what an application gets. On a small
machine it can run out of CPU before the broker does. The _raw driver_ speaks the same protocol with ready-made
batches, and shows the broker.

*Latency.* At a fixed rate each record is timed from when it was due, and not from when it was sent, so that a stall
counts against every record that it delays#source("wrk2"). Percentiles come from merged histograms. A run that does not
hold its rate is _saturated_: its latency is queueing, and is not quoted as the latency at that rate.

*The audit.* Each record carries its producer, its sequence number and a checksum. The audit counts those that were
lost, duplicated, reordered or corrupt, and apart from them those that retention deleted before they were read. Failed
runs are stored with the rest.

*Noise.* Repeats are interleaved (A B B A) but where noted, and the two runs of a round make a pair. A rate is a median. A ratio is the
geometric mean over the pairs, and the range after it is its 95% interval by Student's _t_ on logarithms. We call no
difference whose interval holds 1×, which does not show that the sides are equal. In the comparison of loads, Holm's
method allows for their number. #joined(part(self, "text"))

*Verdicts.* Each claim has a rule, which a program applies to the stored runs. It gives #verdict-mark("reproduced")~_reproduced_,
#verdict-mark("holds")~_holds only under stated conditions_ or #verdict-mark("not reproduced")~_not reproduced_. The rules are in
`results/claims.md`. What lies beyond such a machine is marked as a model.

= The broker, measured <sec-broker>

== Beside Apache Kafka

Five loads run flat out at `acks=all` under the main pairing, on one broker and on three with three replicas: (a) small
records in large batches, (b) larger records over many partitions, (c) keyed records from many producers, which makes
batches small, (d) sync producers, and (e) reading a backlog from the page cache.

#passage(versus)

For latency both brokers get load (a) at one rate, half of Kafka's peak. #passage(latency, run-in: true)

== Against the machine

Here Millrace runs alone, with the raw driver and at its default durability, so every record is flushed on a majority
before it is acknowledged. #passage(machine, run-in: true)

== What TLS costs

Two targets of Millrace differ only in TLS, to the clients and between the brokers. TLS rules out `sendfile`, and the
clients encrypt on the same cores, so throughput shows the cost to both sides. #passage(tls, run-in: true, placement: bottom)

== Under faults

Speed is worth little if records go missing. The fault suite runs clusters of real processes on simulated disks and a
controlled network, crashes and partitions them under load, and holds what clients were told against what was kept.
#passage(faults, run-in: true)

= The claims <sec-claims>

Each claim is given as it is commonly made, with its verdict in short, and then what was done and seen.

#themes(
  ([The log and the machine], ("million", "constant-time", "sequential", "zero-copy", "retention", "collector")),
  ([Producers], ("sync-async", "acks", "batching", "ordering")),
  ([Consumers], ("delivery", "groups", "rebalance", "stateless", "backlog")),
  ([Replication and scale], ("failover", "in-sync", "partitions", "quorum-size")),
  ([Other queues], ("other-queues",)),
)

== Published set-ups

Three well-known benchmarks of Kafka are built in as presets. Their figures are quotations, the older two from copies
of the originals, and are from other hardware. So they stand beside ours, and get neither a ratio nor a verdict.

#for preset in data.presets {
  [*#preset.id:* #emph(preset.claim) ]
  if part(preset, "text").len() == 0 { preset.summary }
  passage(preset, run-in: true, placement: none)
}

= Verdicts

#figure(verdicts, kind: table, placement: auto, scope: "parent", caption: [The verdict on each claim. `results/claims.json` adds its rule and its evidence.]) <verdicts>

#data.tally @verdicts gives each with its conditions. A verdict is about its machine, these versions and these loads. A claim
that was not reproduced here may still hold on other hardware, and one that was may fail there.

= Threats to validity

*We wrote one of the contestants,* and also the benchmark, its loads, the wording of the claims and the rules of the
verdicts, whose thresholds are our choice. Some of the claims are lore that Kafka's documentation does not make. Millrace was
profiled and tuned on these loads and on machines of this size, while Kafka got only the settings listed in
`docs/targets.md`. Nobody outside the project has repeated
the measurements.

*Not every rule came before its data.* Those of _million_ and _acks_ were written for runs that we had seen, and the choice
of heap in _other-queues_ was tightened after its runs. Four claims were measured again after we had changed their design, and
only the last measurement is reported. _Sequential_ gained its smallest size, without which it is not reproduced. _Backlog_ gained
its growing batches, and fewer requests in flight. _Collector_ and _retention_ gained rounds and a longer warming of Kafka.

*Three findings did not repeat.* Those last three also moved to another machine, and came out otherwise. Before, Kafka's live
traffic fell behind beside a drain with fixed batches, deleting showed no effect, and the one setting that moved p99 was Kafka's pause target.
Trust these verdicts least.

*Only the unflushed pairing is compared.* The laboratory can also set Millrace's default against Kafka flushing every
batch (`versus-kafka-flush`), but no run of that is published. No ratio to Kafka is for Millrace's default.

*One machine is not a cluster.* Brokers that share cores and one disk over loopback have no network between them, and
compete with each other and with their clients. Three JVMs suffer more from that than three Go processes do, so ratios
on three brokers probably favour Millrace. Nothing here shows how either scales over many machines.

*Runs are short.* Most windows last seconds, so they show neither a full page cache nor long garbage collections. Kafka
leaves writing back to the kernel, which may not start within such a run, while Millrace writes to the disk as it goes.
A JVM, for its part, goes on getting faster for minutes. #joined(part(versus, "limits"))

*The machine is noisy.* A virtual machine's speed moves from minute to minute. Interleaving cancels the drift that
a pair shares, but few repeats make wide intervals, and the intervals assume that logarithms are roughly normal. They are
corrected for their number only where Holm's method is named. The flat-out rates under _acks_ and _sync-async_ were
measured one setting after another, so drift is not cancelled in them. A virtual machine may also charge for each page
that it touches afresh. Millrace frees and reuses its cached pages, and Kafka does not, so on real hardware it may gain less by that.

*The raw driver is not an application,* and franz-go is only one client. What is said of producers and consumers is
partly a property of the client, and Java's may behave otherwise.

*A killed process is not a power cut,* since its page cache survives. Where power loss is tested it is simulated. No
loss in a few runs does not prove that none is possible.

*Not everything was measured together.* Each folder records its commit and its machine, which `results/README.md` lists. Figures from
different folders were not interleaved, and should not be set against each other.

= Related work

Kafka's own account of its design#source("kafka") is the origin of several claims tested here, among them constant
time, sequential writes and zero-copy transfer. Its best-known figures come from the paper that introduced
it#source("netdb"), from LinkedIn's benchmark on three
machines#source("linkedin") and from Confluent's comparison with Pulsar and RabbitMQ#source("confluent"), whose peak
throughput and quoted latency are from different loads. The OpenMessaging framework#source("openmessaging") runs such
comparisons on cloud machines, and Millrace's laboratory reads its workload files. Dobbelaere and Sheykh
Esmaili#source("rabbitmq") compare Kafka with RabbitMQ in features as well as in measurements.

Redpanda is the nearest system to Millrace: it too serves Kafka's protocol from logs replicated by Raft.
Vanlightly#source("vanlightly") tested its maker's claims from outside, which is the scrutiny that this report
still lacks. Redpanda has also had an outside analysis of its safety#source("jepsen"), where Millrace has only its own
crash and fault suites.

= Reproducing this report

In a clone of the repository, `just paper` renders this report from the stored runs. `just reproduce` measures
everything again, and says first how much time and disk it will take. `just reproduce-quick` makes short runs, which
show that everything works and are not to be quoted. A test fails if the report, the README or the manual differs from
what the stored runs give.

#heading(numbering: none)[References]

#set text(size: 8pt)
#set par(justify: false)
#enum(numbering: "[1]", spacing: 0.6em, ..sources.values().map(((entry, address)) => [#entry #link("https://" + address, address)]))
