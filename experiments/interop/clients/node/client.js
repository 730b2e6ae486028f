// Drives kafkajs. The interop package's documentation gives the arguments and the lines.
'use strict'

const { writeSync } = require('node:fs')
const { text } = require('node:stream/consumers')
const { CompressionCodecs, CompressionTypes, Kafka } = require('kafkajs')
const lz4 = require('lz4-napi')
const zstd = require('@bokuweb/zstd-wasm')

const NULL = 'NULL'

const codecs = {
  none: CompressionTypes.None,
  gzip: CompressionTypes.GZIP,
  snappy: CompressionTypes.Snappy,
  lz4: CompressionTypes.LZ4,
  zstd: CompressionTypes.ZSTD,
}

// kafkajs comes with gzip alone, and takes the other codecs as plug-ins.
async function registerCodecs() {
  await zstd.init()
  CompressionCodecs[codecs.snappy] = require('kafkajs-snappy')
  CompressionCodecs[codecs.lz4] = () => ({
    compress: (encoder) => lz4.compressFrame(encoder.buffer),
    decompress: (buffer) => lz4.decompressFrame(buffer),
  })
  CompressionCodecs[codecs.zstd] = () => ({
    compress: async (encoder) => Buffer.from(zstd.compress(encoder.buffer)),
    decompress: async (buffer) => Buffer.from(zstd.decompress(buffer)),
  })
}

async function produce(kafka, topic, codec) {
  const nullable = (field) => (field === NULL ? null : field)
  const messages = (await text(process.stdin)).trimEnd().split('\n').map((line) => {
    const [headers, key, value] = line.split('\t')
    return {
      headers: Object.fromEntries(headers.split(',').map((header) => header.split(':'))),
      key: nullable(key),
      value: nullable(value),
    }
  })
  const producer = kafka.producer()
  await producer.connect()
  await producer.send({ topic, messages, compression: codecs[codec] })
  await producer.disconnect()
}

async function consume(kafka, topic, groupId) {
  const consumer = kafka.consumer({ groupId })
  process.once('SIGTERM', () => consumer.disconnect().then(() => process.exit()))
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: true })
  await consumer.run({
    eachMessage: async ({ partition, message: { offset, headers, key, value } }) => {
      const pairs = Object.entries(headers).map(([name, content]) => `${name}:${content}`)
      const fields = [`Partition:${partition}`, `Offset:${offset}`, pairs.join(','), key ?? NULL, value ?? NULL]
      writeSync(process.stdout.fd, fields.join('\t') + '\n')
    },
  })
}

async function main([action, bootstrap, topic, argument]) {
  await registerCodecs()
  // The default logger writes to standard output, which is for records.
  const logCreator = () => ({ log }) => console.error(JSON.stringify(log))
  await { produce, consume }[action](new Kafka({ brokers: bootstrap.split(','), logCreator }), topic, argument)
}

main(process.argv.slice(2))
