openapi: 3.1.0
info:
  title: Nopal
  version: "1"
  description: |
    Local models through the APIs of OpenAI, Anthropic and Ollama. docs/server.md is the manual.

    A request's unknown keys are ignored, and null counts as a missing key. Under `text/event-stream` and
    `application/x-ndjson`, a schema describes one event or one line. A stream that fails ends with an error.
security: [{}, {bearer: []}, {apiKey: []}]
tags: [{name: OpenAI}, {name: Anthropic}, {name: Ollama}, {name: Nopal}]

paths:
  /v1/chat/completions:
    post:
      operationId: createChatCompletion
      tags: [OpenAI]
      summary: Answer a chat
      parameters: [$ref: "#/components/parameters/RequestId"]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ChatRequest"}}}
      responses:
        "200":
          description: The answer. A stream ends with the event `[DONE]`.
          content:
            application/json: {schema: {$ref: "#/components/schemas/ChatCompletion"}}
            text/event-stream:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/ChatChunk"
                  - $ref: "#/components/schemas/Stopped"
                  - $ref: "#/components/schemas/Error"
        default: {$ref: "#/components/responses/Error"}
  /v1/completions:
    post:
      operationId: createCompletion
      tags: [OpenAI]
      summary: Continue a text, or fill in its middle
      parameters: [$ref: "#/components/parameters/RequestId"]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CompletionRequest"}}}
      responses:
        "200":
          description: The text. A stream ends with the event `[DONE]`.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Completion"}}
            text/event-stream:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Completion"
                  - $ref: "#/components/schemas/Stopped"
                  - $ref: "#/components/schemas/Error"
        default: {$ref: "#/components/responses/Error"}
  /v1/responses:
    post:
      operationId: createResponse
      tags: [OpenAI]
      summary: Answer a chat, in the form of the Responses API. Nothing is stored
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ResponseRequest"}}}
      responses:
        "200":
          description: The answer. A stream ends with `response.completed` or `response.incomplete`.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Response"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/ResponseEvent"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/embeddings:
    post:
      operationId: createEmbeddings
      tags: [OpenAI]
      summary: Embed texts
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/EmbeddingRequest"
                - properties: {encoding_format: {enum: [float, base64], default: float}}
      responses:
        "200":
          description: A vector for each text
          content:
            application/json:
              schema:
                type: object
                required: [object, model, data, usage]
                properties:
                  object: {const: list}
                  model: {type: string}
                  data:
                    type: array
                    items:
                      type: object
                      properties:
                        object: {const: embedding}
                        index: {type: integer}
                        embedding: {type: [array, string], items: {type: number}}
                  usage: {$ref: "#/components/schemas/Usage"}
                  nopal: {$ref: "#/components/schemas/Metadata"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rerank:
    post:
      operationId: rerank
      tags: [Nopal]
      summary: Order texts by how well they answer a query
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [query, documents]
              properties:
                model: {$ref: "#/components/schemas/ModelName"}
                query: {type: string}
                documents:
                  type: array
                  maxItems: 2048
                  items: {type: [string, object], required: [text], properties: {text: {type: string}}}
                top_n: {type: integer, minimum: 1}
                return_documents: {type: boolean, default: true}
      responses:
        "200":
          description: The best first
          content:
            application/json:
              schema:
                type: object
                required: [model, results, usage]
                properties:
                  model: {type: string}
                  results:
                    type: array
                    items:
                      type: object
                      required: [index, relevance_score]
                      properties:
                        index: {type: integer}
                        relevance_score: {type: number, minimum: 0, maximum: 1}
                        document: {type: object, properties: {text: {type: string}}}
                  usage: {$ref: "#/components/schemas/Usage"}
                  nopal: {$ref: "#/components/schemas/Metadata"}
        default: {$ref: "#/components/responses/Error"}
  /v1/audio/transcriptions:
    post:
      operationId: createTranscription
      tags: [OpenAI]
      summary: Transcribe a recording
      parameters: [$ref: "#/components/parameters/RequestId"]
      requestBody: {$ref: "#/components/requestBodies/Recording"}
      responses:
        "200": {$ref: "#/components/responses/Transcript"}
        default: {$ref: "#/components/responses/Error"}
  /v1/audio/translations:
    post:
      operationId: createTranslation
      tags: [OpenAI]
      summary: Translate a recording into English text
      parameters: [$ref: "#/components/parameters/RequestId"]
      requestBody: {$ref: "#/components/requestBodies/Recording"}
      responses:
        "200": {$ref: "#/components/responses/Transcript"}
        default: {$ref: "#/components/responses/Error"}
  /v1/audio/notes:
    post:
      operationId: makeNotes
      tags: [Nopal]
      summary: Make a summary, decisions and action items from a transcript, with a language model
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [segments]
              properties:
                model: {$ref: "#/components/schemas/ModelName"}
                segments: {type: array, items: {$ref: "#/components/schemas/Segment"}}
                summary_only: {type: boolean, default: false}
      responses:
        "200":
          description: The result of nopal_make_notes, in docs/speech.md
          content:
            application/json:
              schema:
                type: object
                required: [summary, truncated, sections]
                additionalProperties: true
                properties:
                  summary: {type: string}
                  truncated: {type: boolean}
                  sections: {type: array, items: {$ref: "#/components/schemas/Segment"}}
                  decisions: {type: array, items: {$ref: "#/components/schemas/Segment"}}
                  action_items: {type: array, items: {$ref: "#/components/schemas/Segment"}}
                  nopal: {$ref: "#/components/schemas/Metadata"}
        default: {$ref: "#/components/responses/Error"}
  /v1/models:
    get:
      operationId: listModels
      tags: [OpenAI]
      summary: List the models that are served
      responses:
        "200":
          description: The models
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties:
                  object: {const: list}
                  data: {type: array, items: {$ref: "#/components/schemas/Model"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getModel
      tags: [OpenAI]
      summary: Describe one model
      responses:
        "200":
          description: The model
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/messages:
    post:
      operationId: createMessage
      tags: [Anthropic]
      summary: Answer a chat
      requestBody: {$ref: "#/components/requestBodies/Messages"}
      responses:
        "200":
          description: The answer. In a stream, the counts of tokens come with `message_delta`.
          content:
            application/json: {schema: {$ref: "#/components/schemas/AnthropicMessage"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/AnthropicEvent"}}
        default: {$ref: "#/components/responses/AnthropicError"}
  /v1/messages/count_tokens:
    post:
      operationId: countMessageTokens
      tags: [Anthropic]
      summary: Count the tokens of a chat's prompt, without any passages from documents
      requestBody: {$ref: "#/components/requestBodies/Messages"}
      responses:
        "200":
          description: The count
          content:
            application/json:
              schema: {type: object, required: [input_tokens], properties: {input_tokens: {type: integer}}}
        default: {$ref: "#/components/responses/AnthropicError"}

  /api/chat:
    post:
      operationId: ollamaChat
      tags: [Ollama]
      summary: Answer a chat. Without messages, load the model
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/OllamaRequest"
                - properties:
                    messages: {type: array, items: {$ref: "#/components/schemas/OllamaMessage"}}
                    tools: {type: array, items: {$ref: "#/components/schemas/ChatTool"}}
      responses:
        "200": {$ref: "#/components/responses/OllamaAnswer"}
        default: {$ref: "#/components/responses/OllamaError"}
  /api/generate:
    post:
      operationId: ollamaGenerate
      tags: [Ollama]
      summary: Answer one prompt. Without a prompt, load the model
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/OllamaRequest"
                - properties:
                    prompt: {type: string}
                    system: {type: string}
                    suffix: {type: string}
                    images: {type: array, items: {type: string, contentEncoding: base64}}
                    raw: {type: boolean, default: false, description: Use no chat template}
      responses:
        "200": {$ref: "#/components/responses/OllamaAnswer"}
        default: {$ref: "#/components/responses/OllamaError"}
  /api/embed:
    post:
      operationId: ollamaEmbed
      tags: [Ollama]
      summary: Embed texts
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/EmbeddingRequest"}}}
      responses:
        "200":
          description: A vector for each text
          content:
            application/json:
              schema:
                type: object
                required: [model, embeddings]
                properties:
                  model: {type: string}
                  embeddings: {type: array, items: {type: array, items: {type: number}}}
                  total_duration: {type: integer}
                  prompt_eval_count: {type: integer}
                  nopal: {$ref: "#/components/schemas/Metadata"}
        default: {$ref: "#/components/responses/OllamaError"}
  /api/tags:
    get:
      operationId: ollamaTags
      tags: [Ollama]
      summary: List the language and embedding models
      responses:
        "200":
          description: The models
          content:
            application/json:
              schema:
                type: object
                required: [models]
                properties:
                  models:
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string}
                        model: {type: string}
                        modified_at: {type: string, format: date-time}
                        size: {type: integer}
                        digest: {type: string, description: Tells models apart. It is not a checksum}
                        details: {$ref: "#/components/schemas/OllamaDetails"}
        default: {$ref: "#/components/responses/OllamaError"}
  /api/show:
    post:
      operationId: ollamaShow
      tags: [Ollama]
      summary: Describe one model
      requestBody: {$ref: "#/components/requestBodies/ModelName"}
      responses:
        "200":
          description: The model
          content:
            application/json:
              schema:
                type: object
                required: [details, model_info, capabilities]
                properties:
                  modified_at: {type: string, format: date-time}
                  details: {$ref: "#/components/schemas/OllamaDetails"}
                  model_info: {type: object}
                  capabilities: {type: array, items: {enum: [completion, tools, vision, thinking, insert, embedding]}}
        default: {$ref: "#/components/responses/OllamaError"}
  /api/version:
    get:
      operationId: ollamaVersion
      tags: [Ollama]
      summary: Name the release of Ollama whose API is followed
      responses:
        "200":
          description: That release, and Nopal's own
          content:
            application/json:
              schema:
                type: object
                required: [version]
                properties:
                  version: {type: string}
                  nopal: {type: object, properties: {version: {type: string}}}
        default: {$ref: "#/components/responses/OllamaError"}

  /health:
    get:
      operationId: getHealth
      tags: [Nopal]
      summary: Check that the server is up. It is a 503 while it shuts down, or while a backend hangs
      security: []
      responses:
        "200":
          description: It is up. It is degraded once a backend has failed
          content: {application/json: {schema: {type: object, properties: {status: {enum: [ok, degraded]}}}}}
        "503":
          description: A backend is stalled, or the server is shutting down
          content: {application/json: {schema: {type: object, properties: {status: {const: stalled}}}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      tags: [Nopal]
      summary: Get the metrics
      responses:
        "200": {description: Prometheus's text format, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /openapi.yaml:
    get:
      operationId: getOpenApi
      tags: [Nopal]
      summary: Get this description
      security: []
      responses:
        "200": {description: This file, content: {application/yaml: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /nopal/captions:
    post:
      operationId: openCaptions
      tags: [Nopal]
      summary: Open live captions. They end after 60 seconds without audio
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                model: {$ref: "#/components/schemas/ModelName"}
                language: {type: string}
                translate: {type: boolean}
                vocabulary: {type: string}
                step: {type: number, minimum: 0, maximum: 15}
      responses:
        "200":
          description: The stream
          content:
            application/json:
              schema: {type: object, required: [id, model], properties: {id: {type: string}, model: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /nopal/captions/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: feedCaptions
      tags: [Nopal]
      summary: Add the next 16 kHz mono s16le samples. Send one piece at a time
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        "200": {$ref: "#/components/responses/Captions"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: closeCaptions
      tags: [Nopal]
      summary: Confirm the rest, and close the stream
      responses:
        "200": {$ref: "#/components/responses/Captions"}
        default: {$ref: "#/components/responses/Error"}
  /nopal/status:
    get:
      operationId: getStatus
      tags: [Nopal]
      summary: Get the backends, the catalog and the latest download
      responses:
        "200":
          description: The status
          content:
            application/json:
              schema:
                type: object
                required: [version, threads, backends, catalog, download]
                properties:
                  version: {type: string}
                  threads: {type: integer}
                  memory: {type: object, description: As nopal_backends gives it}
                  backends: {type: array, items: {type: object, description: As nopal_backends gives it}}
                  catalog:
                    type: array
                    items:
                      type: object
                      description: As nopal_list gives it, and the following
                      additionalProperties: true
                      properties:
                        served_as: {type: [string, "null"]}
                        stored_bytes: {type: integer}
                  download: {$ref: "#/components/schemas/Download"}
        default: {$ref: "#/components/responses/Error"}
  /nopal/plan/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getPlan
      tags: [Nopal]
      summary: Say where each layer of a model runs
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: measurePlan
      tags: [Nopal]
      summary: Measure the layers on each backend, and place them anew. It is a 409 while the server is at work
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Error"}
  /nopal/download:
    post:
      operationId: startDownload
      tags: [Nopal]
      summary: Start to fetch and convert a model of the catalog. It is a 409 while another is under way
      requestBody: {$ref: "#/components/requestBodies/ModelName"}
      responses:
        "202": {$ref: "#/components/responses/Download"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancelDownload
      tags: [Nopal]
      summary: Cancel the download
      responses:
        "202": {$ref: "#/components/responses/Download"}
        default: {$ref: "#/components/responses/Error"}
  /nopal/catalog/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getDownloadSize
      tags: [Nopal]
      summary: Ask the hub for the size of a model of the catalog
      responses:
        "200":
          description: The size
          content:
            application/json:
              schema: {type: object, properties: {model: {type: string}, download_bytes: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeDownload
      tags: [Nopal]
      summary: Remove what is stored of it. It is a 409 if the model is in use, or was named to `nopal serve`
      responses:
        "200":
          description: The bytes that were freed
          content:
            application/json:
              schema: {type: object, properties: {model: {type: string}, bytes: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
  /nopal/requests/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    delete:
      operationId: stopRequest
      tags: [Nopal]
      summary: Stop the request that has this X-Nopal-Request-Id
      responses:
        "200":
          description: It has stopped
          content: {application/json: {schema: {type: object, properties: {id: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}
  /nopal/transcript:
    post:
      operationId: formatTranscript
      tags: [Nopal]
      summary: Write segments as text or subtitles
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [segments]
              properties:
                format: {enum: [txt, srt, vtt]}
                segments: {type: array, items: {$ref: "#/components/schemas/Segment"}}
                notes: {type: object, description: A result of /v1/audio/notes}
                until: {type: number, description: The time up to which the last cue may stay}
      responses:
        "200":
          description: The file's contents
          content:
            application/json:
              schema: {type: object, required: [text], properties: {text: {type: string}, next_cue: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
  /nopal/markdown:
    post:
      operationId: parseMarkdown
      tags: [Nopal]
      summary: Parse Markdown into tokens. HTML stays text
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [text], properties: {text: {type: string}}}}}
      responses:
        "200":
          description: The types `text` and `entity` have a text. Any other opens an element, which an `end` closes.
          content:
            application/json:
              schema:
                type: object
                required: [tokens]
                properties:
                  tokens:
                    type: array
                    items:
                      type: object
                      required: [type]
                      properties:
                        type: {type: string}
                        text: {type: string}
                        href: {type: string}
                        language: {type: string}
                        level: {type: integer}
                        start: {type: integer}
                        align: {enum: [default, left, center, right]}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    apiKey: {type: apiKey, in: header, name: X-Api-Key}

  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
    RequestId:
      name: X-Nopal-Request-Id
      in: header
      description: A name by which /nopal/requests/{id} can stop this request
      schema: {type: string}

  requestBodies:
    ModelName:
      required: true
      content: {application/json: {schema: {type: object, required: [model], properties: {model: {type: string}}}}}
    Recording:
      required: true
      content:
        multipart/form-data:
          schema:
            type: object
            required: [file]
            properties:
              file: {type: string, contentMediaType: application/octet-stream}
              model: {$ref: "#/components/schemas/ModelName"}
              language: {type: string}
              prompt: {type: string, description: Names and terms to expect}
              response_format: {enum: [json, verbose_json, text, srt, vtt], default: json}
              timestamp_granularities[]: {type: array, items: {enum: [word, segment]}}
              stream: {type: boolean, default: false}
              speakers: {type: boolean, default: false, description: "Say who spoke, by channel or by voice"}
              speaker_count: {type: integer, minimum: 1, maximum: 64, description: The number of speakers; it implies `speakers`}
              track: {type: string, description: "The audio track to read: its number, or `all`"}
              progress: {type: boolean, default: false, description: Add `nopal.progress` events to a stream}
    Messages:
      required: true
      content: {application/json: {schema: {$ref: "#/components/schemas/AnthropicRequest"}}}

  responses:
    Error:
      description: A 4xx is the request's fault, and a 5xx the server's
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    AnthropicError:
      description: A 4xx is the request's fault, and a 5xx the server's
      content:
        application/json:
          schema:
            type: object
            required: [type, error]
            properties: {type: {const: error}, error: {$ref: "#/components/schemas/AnthropicFailure"}}
    OllamaError:
      description: A 4xx is the request's fault, and a 5xx the server's
      content: {application/json: {schema: {$ref: "#/components/schemas/OllamaError"}}}
    OllamaAnswer:
      description: The answer. It is streamed unless `stream` is false.
      content:
        application/json: {schema: {$ref: "#/components/schemas/OllamaChunk"}}
        application/x-ndjson:
          schema:
            anyOf:
              - $ref: "#/components/schemas/OllamaChunk"
              - $ref: "#/components/schemas/Stopped"
              - $ref: "#/components/schemas/OllamaError"
    Transcript:
      description: The transcript, in its `response_format`. A stream ends with the event `[DONE]`.
      content:
        application/json:
          schema:
            type: object
            required: [text]
            properties:
              text: {type: string}
              language: {type: string}
              duration: {type: number}
              segments: {type: array, items: {$ref: "#/components/schemas/Segment"}}
              words:
                type: array
                items:
                  type: object
                  properties: {word: {type: string}, start: {type: number}, end: {type: number}, confidence: {type: number}}
              usage: {type: object, properties: {type: {const: duration}, seconds: {type: integer}}}
              nopal: {$ref: "#/components/schemas/Metadata"}
        text/plain: {schema: {type: string}}
        text/vtt: {schema: {type: string}}
        text/event-stream:
          schema:
            anyOf:
              - type: object
                required: [type, delta]
                properties:
                  type: {const: transcript.text.delta}
                  delta: {type: string}
                  nopal: {$ref: "#/components/schemas/Segment"}
              - type: object
                required: [type, text]
                properties:
                  type: {const: transcript.text.done}
                  text: {type: string}
                  nopal: {$ref: "#/components/schemas/Metadata"}
              - type: object
                required: [type, done, total]
                properties: {type: {const: nopal.progress}, done: {type: number}, total: {type: number}}
              - $ref: "#/components/schemas/Stopped"
              - $ref: "#/components/schemas/Error"
    Captions:
      description: The result of nopal_stream_feed, in docs/speech.md
      content:
        application/json:
          schema:
            type: object
            required: [confirmed, pending]
            additionalProperties: true
            properties:
              confirmed: {type: string, description: The new text}
              pending: {type: string, description: All that may still change}
    Plan:
      description: The result of nopal_plan, in docs/api.md
      content:
        application/json:
          schema:
            type: object
            required: [prefill, decode]
            additionalProperties: true
            properties: {prefill: {type: array, items: {type: object}}, decode: {type: array, items: {type: object}}}
    Download:
      description: The latest download
      content: {application/json: {schema: {$ref: "#/components/schemas/Download"}}}

  schemas:
    ModelName: {type: string, description: "Default: the first model of the right kind"}
    Strings: {type: [string, array], items: {type: string}}
    Options:
      type: object
      description: What a request for an answer takes in every API. Sampling follows the model's own settings by default
      properties:
        model: {$ref: "#/components/schemas/ModelName"}
        stream: {type: boolean}
        max_tokens: {type: integer, minimum: -1, description: -1 is as many as the context has room for}
        temperature: {type: number, minimum: 0}
        top_k: {type: integer, minimum: -1, description: 0 and -1 are all the tokens}
        top_p: {type: number, minimum: 0, maximum: 1}
        min_p: {type: number, minimum: 0, maximum: 1}
        repetition_penalty: {type: number, exclusiveMinimum: 0}
        repeat_penalty: {type: number, exclusiveMinimum: 0, description: The same as repetition_penalty}
        frequency_penalty: {type: number, minimum: -2, maximum: 2}
        presence_penalty: {type: number, minimum: -2, maximum: 2}
        logit_bias:
          type: [object, array]
          description: Token ids with a bias each, or pairs of them, in which false bans a token
          additionalProperties: {type: number, minimum: -100, maximum: 100}
          items: {type: array, minItems: 2, maxItems: 2}
        seed: {type: integer, description: -1 is random}
        stop: {$ref: "#/components/schemas/Strings"}
        stop_repetition: {type: boolean, default: true}
        truncate: {type: boolean, description: Drop the oldest turns of a chat that outgrows the context}
        parallel_tool_calls: {type: boolean, default: true}
        max_tools: {type: integer, minimum: 1}
        show_schema: {type: boolean}
        continue_final_message: {type: boolean}
        rag: {type: boolean, description: Answer a chat from the documents of --rag}
        router:
          type: object
          description: A policy for the cloud that is stricter than the owner's, as in docs/router.md
          properties:
            mode: {type: string}
            threshold: {type: number}
            allow: {$ref: "#/components/schemas/Strings"}
            keep_local: {$ref: "#/components/schemas/Strings"}
            documents: {type: boolean}
    Metadata:
      type: object
      description: The rest of the library's result, as in docs/api.md
      required: [answered_by]
      additionalProperties: true
      properties:
        answered_by: {enum: [device, cloud]}
        confidence: {type: [number, "null"]}
        warnings: {type: array, items: {type: string}}
        sources: {type: array, items: {type: object}}
    Stopped:
      type: object
      description: What a stream that was stopped by its X-Nopal-Request-Id gets before its error
      required: [type, nopal]
      properties: {type: {const: nopal.stopped}, nopal: {$ref: "#/components/schemas/Metadata"}}
    Failure:
      type: object
      required: [message, type, param, code]
      properties:
        message: {type: string}
        type: {enum: [invalid_request_error, rate_limit_error, server_error]}
        param: {type: "null"}
        code: {type: string}
    Error: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Failure"}}}
    Logprobs:
      type: array
      items:
        type: object
        required: [token, logprob, bytes]
        properties:
          token: {type: string}
          logprob: {type: number}
          bytes: {type: array, items: {type: integer}}
          top_logprobs: {$ref: "#/components/schemas/Logprobs"}
    Usage:
      type: [object, "null"]
      required: [prompt_tokens, total_tokens]
      properties:
        prompt_tokens: {type: integer}
        completion_tokens: {type: integer}
        total_tokens: {type: integer}
        prompt_tokens_details: {type: object, properties: {cached_tokens: {type: integer}}}
    FinishReason: {enum: [stop, length, tool_calls, null]}
    ExtraContent: {type: object, description: What a cloud model needs back with this call}
    Function:
      type: object
      required: [name]
      properties: {name: {type: string}, description: {type: string}, parameters: {type: object}}
    Segment:
      type: object
      description: As in docs/speech.md
      required: [start, end, text]
      additionalProperties: true
      properties: {start: {type: number}, end: {type: number}, text: {type: string}}
    Download:
      type: [object, "null"]
      required: [model, state]
      properties:
        model: {type: string}
        state: {enum: [running, done, failed, cancelled]}
        stage: {type: string}
        done: {type: number}
        total: {type: number}
        error: {type: [string, "null"]}
    Model:
      type: object
      required: [id, object, created, owned_by]
      properties:
        id: {type: string}
        object: {const: model}
        created: {type: integer}
        owned_by: {const: nopal}
        nopal:
          type: object
          properties:
            kind: {enum: [language, speech, speakers, embedding, reranking]}
            family: {type: string}
            bytes: {type: integer}
            context: {type: [integer, "null"]}
            loaded: {type: boolean}
    EmbeddingRequest:
      type: object
      required: [input]
      properties:
        model: {$ref: "#/components/schemas/ModelName"}
        input:
          type: [string, array]
          description: Token ids are understood only with --tiktoken
          items: {type: [string, integer, array], items: {type: integer}}
        dimensions: {type: integer, minimum: 1, description: "The first values, at unit length"}
        truncate: {type: boolean, default: false, description: Cut a text that is too long instead of failing}

    CompletionOptions:
      allOf:
        - $ref: "#/components/schemas/Options"
        - properties:
            max_completion_tokens: {type: integer, minimum: -1, description: The same as max_tokens}
            n_predict: {type: integer, minimum: -1, description: The same as max_tokens}
            n: {type: integer, minimum: 1, maximum: 128, default: 1}
            stream_options: {type: object, properties: {include_usage: {type: boolean}}}
            response_format:
              type: object
              required: [type]
              properties:
                type: {enum: [text, json_object, json_schema]}
                schema: {type: object}
                json_schema:
                  type: object
                  required: [schema]
                  properties: {name: {type: string}, schema: {type: object}, strict: {type: boolean}}
            json_schema: {type: object, description: A schema for the answer}
            guided_json: {type: object, description: The same as json_schema}
    CompletionRequest:
      allOf:
        - $ref: "#/components/schemas/CompletionOptions"
        - required: [prompt]
          properties:
            prompt: {$ref: "#/components/schemas/Strings"}
            suffix: {type: string}
            echo: {type: boolean, default: false}
            logprobs: {type: integer, minimum: 0, maximum: 20}
    Completion:
      type: object
      required: [id, object, created, model, choices]
      properties:
        id: {type: string}
        object: {const: text_completion}
        created: {type: integer}
        model: {type: string}
        choices:
          type: array
          items:
            type: object
            required: [index, text, logprobs, finish_reason]
            properties:
              index: {type: integer}
              text: {type: string}
              finish_reason: {$ref: "#/components/schemas/FinishReason"}
              logprobs:
                type: [object, "null"]
                properties:
                  tokens: {type: array, items: {type: string}}
                  token_logprobs: {type: array, items: {type: number}}
                  top_logprobs: {type: array, items: {type: object, additionalProperties: {type: number}}}
                  text_offset: {type: array, items: {type: integer}}
              nopal: {$ref: "#/components/schemas/Metadata"}
        usage: {$ref: "#/components/schemas/Usage"}
        nopal: {$ref: "#/components/schemas/Metadata"}
    ChatTool:
      type: object
      required: [function]
      properties: {type: {const: function}, function: {$ref: "#/components/schemas/Function"}}
    ChatMessage:
      type: object
      description: In a chunk, it has only what is new
      properties:
        role: {type: string, examples: [system, developer, user, assistant, tool]}
        name: {type: string}
        content:
          type: [string, array, "null"]
          items:
            type: object
            required: [type]
            properties:
              type: {enum: [text, refusal, image_url, input_audio]}
              text: {type: string}
              refusal: {type: string}
              image_url:
                type: object
                required: [url]
                properties: {url: {type: string, pattern: "^data:"}, detail: {enum: [auto, low, high]}}
              input_audio: {type: object, properties: {data: {type: string}, format: {type: string}}}
        refusal: {type: "null"}
        reasoning_content: {type: string}
        tool_call_id: {type: string}
        tool_calls:
          type: array
          items:
            type: object
            required: [function]
            properties:
              index: {type: integer}
              id: {type: string}
              type: {const: function}
              function: {type: object, properties: {name: {type: string}, arguments: {type: string}}}
              extra_content: {$ref: "#/components/schemas/ExtraContent"}
    ChatRequest:
      allOf:
        - $ref: "#/components/schemas/CompletionOptions"
        - required: [messages]
          properties:
            messages: {type: array, minItems: 1, items: {$ref: "#/components/schemas/ChatMessage"}}
            tools: {type: array, items: {$ref: "#/components/schemas/ChatTool"}}
            tool_choice: {anyOf: [enum: [auto, required, none], $ref: "#/components/schemas/ChatTool"]}
            logprobs: {type: boolean, default: false}
            top_logprobs: {type: integer, minimum: 0, maximum: 20}
            reasoning_effort: {type: string, description: "`none` and `minimal` turn thinking off, and any other on"}
            chat_template_kwargs: {type: object, properties: {enable_thinking: {type: boolean}}}
    ChatLogprobs:
      type: [object, "null"]
      properties: {content: {$ref: "#/components/schemas/Logprobs"}, refusal: {type: "null"}}
    ChatCompletion:
      type: object
      required: [id, object, created, model, choices, usage]
      properties:
        id: {type: string}
        object: {const: chat.completion}
        created: {type: integer}
        model: {type: string}
        choices:
          type: array
          items:
            type: object
            required: [index, message, logprobs, finish_reason]
            properties:
              index: {type: integer}
              message: {$ref: "#/components/schemas/ChatMessage"}
              logprobs: {$ref: "#/components/schemas/ChatLogprobs"}
              finish_reason: {$ref: "#/components/schemas/FinishReason"}
              nopal: {$ref: "#/components/schemas/Metadata"}
        usage: {$ref: "#/components/schemas/Usage"}
        nopal: {$ref: "#/components/schemas/Metadata"}
    ChatChunk:
      type: object
      required: [id, object, created, model, choices]
      properties:
        id: {type: string}
        object: {const: chat.completion.chunk}
        created: {type: integer}
        model: {type: string}
        choices:
          type: array
          items:
            type: object
            required: [index, delta, logprobs, finish_reason]
            properties:
              index: {type: integer}
              delta: {$ref: "#/components/schemas/ChatMessage"}
              logprobs: {$ref: "#/components/schemas/ChatLogprobs"}
              finish_reason: {$ref: "#/components/schemas/FinishReason"}
        usage: {$ref: "#/components/schemas/Usage"}
        nopal: {$ref: "#/components/schemas/Metadata"}
        nopal_sources: {type: array, items: {type: object}, description: In the first chunk of an answer from documents}

    ResponsePart:
      type: object
      required: [type]
      properties:
        type: {enum: [input_text, input_image, input_audio, output_text, refusal, reasoning_text, summary_text]}
        text: {type: string}
        refusal: {type: string}
        annotations: {type: array, maxItems: 0}
        image_url: {type: string, pattern: "^data:"}
        detail: {type: string}
        input_audio: {type: object}
    ResponseContent: {type: [string, array], items: {$ref: "#/components/schemas/ResponsePart"}}
    ResponseItem:
      type: object
      properties:
        type: {enum: [message, reasoning, function_call, function_call_output], default: message}
        id: {type: string}
        status: {enum: [in_progress, completed, incomplete]}
        role: {type: string}
        content: {$ref: "#/components/schemas/ResponseContent"}
        summary: {$ref: "#/components/schemas/ResponseContent"}
        call_id: {type: string}
        name: {type: string}
        arguments: {type: string}
        output: {$ref: "#/components/schemas/ResponseContent"}
        extra_content: {$ref: "#/components/schemas/ExtraContent"}
    ResponseRequest:
      allOf:
        - $ref: "#/components/schemas/Options"
        - required: [input]
          properties:
            input: {type: [string, array], items: {$ref: "#/components/schemas/ResponseItem"}}
            instructions: {type: string}
            max_output_tokens: {type: integer, minimum: 1}
            tools:
              type: array
              items:
                allOf:
                  - $ref: "#/components/schemas/Function"
                  - {required: [type], properties: {type: {const: function}}}
            tool_choice:
              anyOf:
                - enum: [auto, required, none]
                - {type: object, required: [name], properties: {type: {const: function}, name: {type: string}}}
            reasoning: {type: object, properties: {effort: {type: string}}}
            text:
              type: object
              properties:
                format:
                  type: object
                  required: [type]
                  properties:
                    type: {enum: [text, json_object, json_schema]}
                    schema: {type: object}
                    strict: {type: boolean}
            truncation: {enum: [auto, disabled], default: disabled}
    Response:
      type: object
      description: It also repeats the settings of its request
      required: [id, object, created_at, model, status, output, usage]
      properties:
        id: {type: string}
        object: {const: response}
        created_at: {type: integer}
        model: {type: string}
        status: {enum: [in_progress, completed, incomplete]}
        incomplete_details: {type: [object, "null"], properties: {reason: {const: max_output_tokens}}}
        error: {type: "null"}
        output: {type: array, items: {$ref: "#/components/schemas/ResponseItem"}}
        usage:
          type: [object, "null"]
          properties:
            input_tokens: {type: integer}
            input_tokens_details:
              type: object
              properties: {cached_tokens: {type: integer}, cache_write_tokens: {const: 0}}
            output_tokens: {type: integer}
            output_tokens_details: {type: object, properties: {reasoning_tokens: {type: integer}}}
            total_tokens: {type: integer}
        store: {const: false}
        instructions: {type: string}
        max_output_tokens: {type: integer}
        metadata: {type: object}
        parallel_tool_calls: {type: boolean}
        reasoning: {type: object}
        temperature: {type: number}
        text: {type: object}
        tool_choice: {type: [string, object]}
        tools: {type: array, items: {type: object}}
        top_p: {type: number}
        truncation: {enum: [auto, disabled]}
        nopal: {$ref: "#/components/schemas/Metadata"}
    ResponseEvent:
      type: object
      required: [type, sequence_number]
      properties:
        type:
          enum:
            - response.created
            - response.in_progress
            - response.output_item.added
            - response.content_part.added
            - response.reasoning_text.delta
            - response.reasoning_text.done
            - response.output_text.delta
            - response.output_text.done
            - response.function_call_arguments.delta
            - response.function_call_arguments.done
            - response.content_part.done
            - response.output_item.done
            - response.completed
            - response.incomplete
            - nopal.stopped
            - error
        sequence_number: {type: integer}
        response: {$ref: "#/components/schemas/Response"}
        item: {$ref: "#/components/schemas/ResponseItem"}
        part: {$ref: "#/components/schemas/ResponsePart"}
        item_id: {type: string}
        output_index: {type: integer}
        content_index: {const: 0}
        delta: {type: string}
        text: {type: string}
        logprobs: {type: array, maxItems: 0}
        name: {type: string}
        arguments: {type: string}
        code: {type: string}
        message: {type: string}
        param: {type: "null"}
        error: {$ref: "#/components/schemas/Failure"}
        nopal: {$ref: "#/components/schemas/Metadata"}

    AnthropicBlock:
      type: object
      required: [type]
      properties:
        type: {enum: [text, image, document, thinking, redacted_thinking, tool_use, tool_result]}
        text: {type: string}
        source:
          type: object
          required: [type, data]
          properties:
            type: {enum: [base64, text], description: "An image is in base64, and a document is text"}
            media_type: {type: string}
            data: {type: string}
        title: {type: string}
        thinking: {type: string}
        signature: {type: string}
        id: {type: string}
        name: {type: string}
        input: {type: object}
        extra_content: {$ref: "#/components/schemas/ExtraContent"}
        tool_use_id: {type: string}
        content: {$ref: "#/components/schemas/AnthropicContent"}
        is_error: {type: boolean}
    AnthropicContent: {type: [string, array], items: {$ref: "#/components/schemas/AnthropicBlock"}}
    AnthropicRequest:
      allOf:
        - $ref: "#/components/schemas/Options"
        - required: [messages]
          properties:
            system: {$ref: "#/components/schemas/AnthropicContent"}
            messages:
              type: array
              minItems: 1
              items:
                type: object
                required: [role, content]
                properties: {role: {type: string}, content: {$ref: "#/components/schemas/AnthropicContent"}}
            stop_sequences: {type: array, items: {type: string}}
            tools:
              type: array
              items:
                type: object
                required: [name, input_schema]
                properties: {name: {type: string}, description: {type: string}, input_schema: {type: object}}
            tool_choice:
              type: object
              properties:
                type: {enum: [auto, any, tool, none]}
                name: {type: string}
                disable_parallel_tool_use: {type: boolean}
            thinking: {type: object, properties: {type: {type: string, default: disabled}}}
            output_config:
              type: object
              properties:
                format: {type: object, required: [schema], properties: {type: {const: json_schema}, schema: {type: object}}}
    AnthropicUsage:
      type: object
      required: [input_tokens, output_tokens]
      properties:
        input_tokens: {type: integer, description: Without those that were cached}
        cache_read_input_tokens: {type: integer}
        cache_creation_input_tokens: {const: 0}
        output_tokens: {type: integer}
    StopReason: {enum: [end_turn, max_tokens, stop_sequence, tool_use, null]}
    AnthropicMessage:
      type: object
      required: [id, type, role, model, content, stop_reason, stop_sequence, usage]
      properties:
        id: {type: string}
        type: {const: message}
        role: {const: assistant}
        model: {type: string}
        content: {type: array, items: {$ref: "#/components/schemas/AnthropicBlock"}}
        stop_reason: {$ref: "#/components/schemas/StopReason"}
        stop_sequence: {type: [string, "null"]}
        usage: {$ref: "#/components/schemas/AnthropicUsage"}
        nopal: {$ref: "#/components/schemas/Metadata"}
    AnthropicFailure: {type: object, required: [type, message], properties: {type: {type: string}, message: {type: string}}}
    AnthropicEvent:
      type: object
      required: [type]
      properties:
        type:
          enum:
            - message_start
            - content_block_start
            - content_block_delta
            - content_block_stop
            - message_delta
            - message_stop
            - nopal.stopped
            - error
        message: {$ref: "#/components/schemas/AnthropicMessage"}
        index: {type: integer}
        content_block: {$ref: "#/components/schemas/AnthropicBlock"}
        delta:
          type: object
          properties:
            type: {enum: [text_delta, thinking_delta, input_json_delta]}
            text: {type: string}
            thinking: {type: string}
            partial_json: {type: string}
            stop_reason: {$ref: "#/components/schemas/StopReason"}
            stop_sequence: {type: [string, "null"]}
        usage: {$ref: "#/components/schemas/AnthropicUsage"}
        error: {$ref: "#/components/schemas/AnthropicFailure"}
        nopal: {$ref: "#/components/schemas/Metadata"}

    OllamaRequest:
      allOf:
        - $ref: "#/components/schemas/Options"
        - properties:
            options:
              allOf:
                - $ref: "#/components/schemas/Options"
                - properties: {num_predict: {type: integer, minimum: -2, description: Below 1 there is no limit}}
            format: {anyOf: [enum: ["", json], type: object]}
            keep_alive: {type: [number, string], description: "With nothing to answer, 0 unloads the model"}
            think: {type: [boolean, string]}
            logprobs: {type: boolean}
            top_logprobs: {type: integer, minimum: 0, maximum: 20}
    OllamaMessage:
      type: object
      required: [role]
      properties:
        role: {type: string}
        content: {type: string}
        thinking: {type: string}
        images: {type: array, items: {type: string, contentEncoding: base64}}
        tool_name: {type: string}
        tool_call_id: {type: string}
        tool_calls:
          type: array
          items:
            type: object
            required: [function]
            properties:
              id: {type: string}
              function: {type: object, properties: {index: {type: integer}, name: {type: string}, arguments: {type: object}}}
              extra_content: {$ref: "#/components/schemas/ExtraContent"}
    OllamaChunk:
      type: object
      description: A chat has `message`, and a generation `response`. The last chunk has the figures, in nanoseconds
      required: [model, created_at, done]
      properties:
        model: {type: string}
        created_at: {type: string, format: date-time}
        message: {$ref: "#/components/schemas/OllamaMessage"}
        response: {type: string}
        thinking: {type: string}
        logprobs: {$ref: "#/components/schemas/Logprobs"}
        done: {type: boolean}
        done_reason: {enum: [stop, length, load, unload]}
        total_duration: {type: integer}
        load_duration: {type: integer}
        prompt_eval_count: {type: integer}
        prompt_eval_duration: {type: integer}
        eval_count: {type: integer}
        eval_duration: {type: integer}
        nopal: {$ref: "#/components/schemas/Metadata"}
    OllamaDetails:
      type: object
      properties:
        parent_model: {const: ""}
        format: {const: cact}
        family: {type: string}
        families: {type: array, items: {type: string}}
        parameter_size: {type: string}
        quantization_level: {type: string}
    OllamaError: {type: object, required: [error], properties: {error: {type: string}}}
