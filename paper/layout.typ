// How the paper looks, and how it sets what experiments/publish generated.
// Generated strings are only ever placed as text, and never evaluated.

#let data = json("generated/data.json")

#let side-margin = 48pt
#let gutter = 16pt
#let column-width = (210mm - 2 * side-margin - gutter) / 2
#let muted = luma(80)

#let paper(title: none, author: none, abstract: none, body) = {
  // `publish -check` looks for the digest in the PDF, to tell that it is up to date.
  set document(title: title, author: author, date: none, keywords: read("generated/digest.txt").trim())
  set page(
    paper: "a4", columns: 2, margin: (x: side-margin, top: 54pt, bottom: 58pt), numbering: "1",
    header: if data.quick { align(center, strong[Made from quick runs, which show that everything works. Do not quote its figures.]) },
  )
  set columns(gutter: gutter)
  set text(font: "Libertinus Serif", size: 10pt, lang: "en", region: "gb")
  set par(justify: true, leading: 0.55em, spacing: 0.85em)
  set heading(numbering: "1.1")
  set list(indent: 0pt, spacing: 0.7em)
  set place(clearance: 1.2em)
  show heading: set block(above: 1.25em, below: 0.7em)
  show heading.where(level: 1): set text(size: 12pt)
  show heading.where(level: 2): set text(size: 10.5pt)
  show raw: set text(font: "DejaVu Sans Mono")
  show figure.where(placement: none): set block(spacing: 1.3em)
  show figure.where(kind: table): set figure.caption(position: top)
  show figure.caption: it => block(width: 100%, align(left, text(size: 8.3pt)[
    *#it.supplement #context it.counter.display(it.numbering).* #it.body
  ]))
  // Generated text is plain, so it gets its apostrophes here, and keeps each number with its unit.
  show "'": "’"
  show regex("\\d (million|[µnm]?s|[kKMGT]?B|[KMG]iB)\\b"): it => it.text.replace(" ", "\u{a0}")
  show regex("/s\\b"): "\u{2060}/\u{2060}s"
  show table: set par(justify: false, leading: 0.45em)

  place(top + center, float: true, scope: "parent", clearance: 1.6em, {
    text(size: 17pt, weight: "bold", title)
    v(0.2em)
    text(size: 10.5pt)[#author #if data.date != "" [· results up to #data.date]]
    v(0.4em)
    block(width: 88%, align(left)[*Abstract.* #abstract])
  })
  body
}

#let ruled(header, rows, columns: auto, align: left, between: none, size: 8pt) = text(size: size, table(
  columns: if columns == auto { header.len() } else { columns },
  align: align,
  inset: (x: 4pt, y: 2.6pt),
  stroke: (_, y) => if y > 1 { (top: between) },
  table.hline(stroke: 0.7pt),
  table.header(..header.map(strong)),
  table.hline(stroke: 0.4pt),
  ..rows.flatten(),
  table.hline(stroke: 0.7pt),
))

// A table spans both columns only if its cells would otherwise have to wrap much.
#let generated-table(it, placement: auto) = context {
  let natural = measure(ruled(it.header.map(name => name.split(" ").sorted(key: str.len).last()), it.rows)).width
  let wide = natural > column-width * 1.2
  [#figure(
    ruled(it.header, it.rows, size: if natural > column-width and not wide { 7.2pt } else { 8pt }), caption: it.caption, kind: table,
    placement: if wide and placement == none { auto } else { placement }, scope: if wide { "parent" } else { "column" },
  ) #label("table-" + it.name)]
}

#let generated-figure(it) = [#figure(
  image("generated/" + it.name + ".svg", width: 100%, alt: it.caption), caption: it.caption,
  placement: auto, scope: if it.wide { "parent" } else { "column" },
) #label("figure-" + it.name)]

#let part(of, name) = of.at(name, default: ())
#let joined(texts) = texts.join(" ")

// Paragraphs, of which the last points to the figures and tables, and then those.
#let passage(it, run-in: false, placement: auto) = {
  let pointers = (
    part(it, "figures").map(one => ref(label("figure-" + one.name))) + part(it, "tables").map(one => ref(label("table-" + one.name)))
  )
  part(it, "text").map(paragraph => [#paragraph]).join(if run-in [ ] else { parbreak() })
  if pointers.len() > 0 [ See #pointers.join(", ", last: " and ").]
  if it.at("model", default: "") != "" [ _A model, not measured:_ #it.model]
  parbreak()
  part(it, "figures").map(generated-figure).join()
  part(it, "tables").map(generated-table.with(placement: placement)).join()
}

// Shapes tell the verdicts apart in black and white.
#let verdict-mark(verdict) = box(baseline: 0.3pt, inset: (x: 1pt), circle(
  radius: 2.7pt,
  stroke: if verdict == "not measured" { (thickness: 0.6pt, dash: "dotted") } else { 0.6pt },
  fill: if verdict == "reproduced" { black },
  inset: 0pt,
  if verdict.starts-with("holds") { place(center + horizon, circle(radius: 1.2pt, fill: black)) },
))

#let claim(it) = {
  v(1.1em, weak: true)
  [*#it.id:* #emph(it.claim) #verdict-mark(it.verdict)~*#(upper(it.verdict.first()) + it.verdict.slice(1)).* #it.summary]
  parbreak()
  passage(it, run-in: true)
}

// The claims under headings. Each must be under exactly one.
#let themes(..groups) = {
  assert.eq(groups.pos().map(group => group.last()).flatten().sorted(), data.claims.map(it => it.id).sorted())
  for (title, ids) in groups.pos() {
    heading(level: 2, title)
    for id in ids { claim(data.claims.find(it => it.id == id)) }
  }
}

#let verdicts = ruled(
  ("Claim", "Verdict", "What was seen"),
  data.claims.map(it => (strong(it.id), [#verdict-mark(it.verdict)~#it.verdict], it.summary)),
  columns: (auto, 88pt, 1fr), between: 0.3pt + luma(190),
)
