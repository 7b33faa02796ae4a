# captions.edn in YAML, with SQL in place of Clojure.
- id: captions
  params: { word: doge, out: out/captions.json }
  tasks:
    - id: originals
      type: reader
      input: [fixtures/captions.json, fixtures/captions.csv]
      output: [reworded]

    - id: reworded
      type: converter
      params: { from: meme, to: !param word }
      output: [saved]

    - id: saved
      type: writer
      input:
        triggers:
          - trigger: validator
            payload: { param: id, predicate: equals-greater, value: 1 }
      output:
        locations: [!param out]
        triggers: [tally]

- id: audit
  tasks:
    - id: tally
      operation:
        logic: { type: sql, value: "select count(*) as captions from ins" }
      output: [out/tally.json]
