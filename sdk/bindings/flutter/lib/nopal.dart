/// Language, speech and embedding models on the device. Every call that takes time runs off the caller's isolate.
library;

export 'src/conversation.dart' show Conversation, Tool;
export 'src/errors.dart' show NopalException, Status;
export 'src/options.dart' show Audio, Message, Part, Pcm, Request, SpeechOptions;
export 'src/resources.dart' show Captioner, Index, Model, Resource, Runtime, Session;
export 'src/results.dart'
    show
        Backend,
        Caption,
        Chunk,
        Completion,
        CompletionEvent,
        Event,
        FormattedTranscript,
        FunctionCall,
        Gap,
        IndexChanges,
        Json,
        Recovery,
        Segment,
        TokenLogprobs,
        Transcript,
        Word;
