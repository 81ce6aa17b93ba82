//! tests/sdk/bindings/conftest.py fills the folder NOPAL_FIXTURES with models, and with what the command makes of them.

use nopal::*;
use std::ops::ControlFlow::{Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{fs, thread};

fn fixture(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("NOPAL_FIXTURES").expect("NOPAL_FIXTURES must be set")).join(name)
}

fn floats(name: &str) -> Vec<f32> {
    fs::read(fixture(name))
        .unwrap()
        .chunks_exact(4)
        .map(|bytes| f32::from_ne_bytes(bytes.try_into().unwrap()))
        .collect()
}

fn runtime() -> Result<Runtime> {
    Runtime::with(&RuntimeOptions::default().threads(1), |_| {})
}

#[test]
fn an_answer_streams_and_its_session_is_saved() -> Result<()> {
    let model = runtime()?.open(fixture("language.cact"))?;
    let (mut first, mut second) = (model.session()?, model.session()?);
    drop(model);
    let request = Request::chat([Message::user("Why is the sky blue?")]).max_tokens(8);
    let mut pieces = Vec::new();
    let completion = first.stream(&request, |text| {
        pieces.push(text.to_owned());
        Continue(())
    })?;
    assert!(pieces.len() > 1 && pieces.concat() == completion.response);
    assert!(fs::read_to_string(fixture("answer.txt")).unwrap().starts_with(&completion.response));
    assert!(completion.details["decode_tps"].is_number());

    first.save(fixture("rust.state"))?;
    second.restore(fixture("rust.state"))?;
    assert!(second.complete(&request)?.cached_tokens > 0);
    second.trim(true)?;
    assert_eq!(second.complete(&request)?.cached_tokens, 0);

    let schema = json!({"properties": {"z": {"const": "é🌵"}, "a": {"const": 1}}, "required": ["z", "a"]});
    let tools = vec![json!({"name": "f", "parameters": schema})];
    let (request, mut streamed) = (request.max_tokens(40).tools(tools).tool_choice("required").logprobs(2), vec![]);
    let completion = first.events(&request, |event| {
        if let CompletionEvent::ToolCall { index: 0, arguments, .. } = event {
            streamed.push(arguments);
        }
        Continue(())
    })?;
    assert!(streamed.len() > 1 && streamed.concat() == r#"{"z": "é🌵", "a": 1}"#);
    assert!(completion.logprobs.unwrap().iter().any(|token| token.top_logprobs.len() == 2));
    let calls = completion.function_calls;
    assert_eq!(calls[0].arguments.to_string(), r#"{"z":"é🌵","a":1}"#);
    Ok(())
}

#[test]
fn each_way_of_cancelling_leaves_the_session_usable() -> Result<()> {
    let mut session = runtime()?.open(fixture("language.cact"))?.session()?;
    let endless = Request::prompt("1, 2, 3, 4, 5, 6,").max_tokens(2000);
    assert_eq!(session.stream(&endless, |_| Break(()))?.finish_reason, "cancelled");

    let canceller = session.canceller();
    let completion = session.stream(&endless, |_| {
        thread::scope(|scope| drop(scope.spawn(|| canceller.cancel())));
        Continue(())
    })?;
    assert_eq!(completion.finish_reason, "cancelled");

    let panic = catch_unwind(AssertUnwindSafe(|| session.stream(&endless, |_| panic!("mine")))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"mine"));
    assert_eq!(session.complete(&endless.max_tokens(1))?.decode_tokens, 1);
    drop(session);
    canceller.cancel();
    Ok(())
}

#[test]
fn errors_have_a_kind_and_a_cause() -> Result<()> {
    let error = runtime()?.open("./absent.cact").unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("absent.cact"));
    assert_eq!(runtime()?.open("a\0b").unwrap_err().kind(), ErrorKind::InvalidArgument);
    let model = runtime()?.open_with(fixture("language.cact"), &ModelOptions::default().context(4))?;
    assert_eq!(model.session()?.complete(&Request::prompt("1, 2, 3, 4, 5")).unwrap_err().kind(), ErrorKind::TooLong);
    assert!(model.session()?.complete(&Request::prompt("1").set("heat", 1)).unwrap_err().to_string().contains("heat"));
    Ok(())
}

#[test]
fn speech_is_transcribed_and_captioned() -> Result<()> {
    let model = runtime()?.open(fixture("speech.cact"))?;
    let (options, samples) = (SpeechOptions::default(), floats("speech.f32"));
    let transcript = model.transcribe(Audio::File(&fixture("speech.flac")), &options.clone().word_timestamps(true))?;
    assert_eq!(transcript.text, fs::read_to_string(fixture("transcript.txt")).unwrap());
    assert_eq!(transcript.segments[0].words[1].text, " began");
    let subtitles = runtime()?.format_transcript(&transcript.segments, &FormatOptions::default().format("srt"))?;
    assert!(subtitles.text.starts_with("1\n00:00:") && subtitles.next_cue > 2);
    assert_eq!(model.segments(Audio::Samples(&samples), &options, |_| Break(()))?.finish_reason, "cancelled");

    let (mut captioner, mut text) = (model.captioner(&options.step(15.0))?, String::new());
    for second in samples.chunks(16000) {
        text += &captioner.feed(second)?.confirmed;
    }
    assert!((text + &captioner.flush()?.confirmed).contains("confused complaint"));
    Ok(())
}

#[test]
fn a_model_embeds_however_it_was_opened() -> Result<()> {
    let (sender, events) = mpsc::channel();
    let runtime = Runtime::with(&RuntimeOptions::default().threads(1), move |event| sender.send(event).unwrap())?;
    let (path, options) = (fixture("embedding.cact"), ModelOptions::default());
    let bytes = fs::read(&path).unwrap();
    static MEMORY: std::sync::OnceLock<Vec<u8>> = std::sync::OnceLock::new();
    let mut memory = vec![0; bytes.len() + 8];
    let start = memory.as_ptr().align_offset(8);
    memory[start..][..bytes.len()].copy_from_slice(&bytes);
    let memory = &MEMORY.get_or_init(|| memory)[start..][..bytes.len()];
    let models = [
        runtime.open(&path)?,
        runtime.open_descriptor(fs::File::open(&path).unwrap(), 0, &options)?,
        runtime.open_memory(memory, &options)?,
    ];
    drop(runtime);
    let long = ["word ".repeat(1000)];
    assert_eq!(models[0].embed(&long).unwrap_err().kind(), ErrorKind::TooLong);
    assert_eq!(models[0].embed_with(&long, &EmbedOptions::default().truncate(true))?.len(), 1);
    for model in &models {
        assert_eq!(model.embed(&["Hi", "Un café 🌵"])?[1], floats("embedding.f32"));
        assert!(events.try_iter().any(|event| matches!(event, Event::Progress { stage, .. } if stage == "embedding")));
    }
    Ok(())
}

#[test]
fn the_index_finds_by_meaning() -> Result<()> {
    let options =
        IndexOptions::default().path(fixture("transcript.txt")).file(fixture("rust.sqlite")).encoding("cp1252");
    let mut index = runtime()?.open(fixture("embedding.cact"))?.index(&options)?;
    assert_eq!(index.sync()?.total_chunks, 1);
    assert_eq!(index.add(&[("pets", "The cat sleeps all day.")])?.updated, 1);
    assert_eq!(index.query("kitten", 1)?[0].source, "pets");
    assert_eq!(index.query_with("kitten", &QueryOptions::default().sources(&["*.txt"]))?.len(), 1);
    assert_eq!(index.delete(&["pets"])?.removed, 1);
    Ok(())
}

#[test]
fn a_conversation_runs_its_tools() -> Result<()> {
    let session = runtime()?.open(fixture("language.cact"))?.session()?;
    let options = Request::default().max_tokens(40).temperature(0.0).tool_choice("required");
    let parameters = json!({"properties": {"z": {"const": 7}}, "required": ["z"]});
    let mut chat = Conversation::new(session, options).tool("f", "", parameters, |call| format!("z is {}", call["z"]));
    chat.max_turns = 1;
    let answer = chat.ask("Call f")?;
    let messages = json!(chat.messages);
    assert_eq!(messages[2], json!({"role": "tool", "content": "z is 7"}));
    assert!(answer.function_calls.is_empty() && messages[3]["content"] == answer.response);
    Ok(())
}

#[test]
fn an_app_feeds_pcm_and_pixels() -> Result<()> {
    let bytes = |name| fs::read(fixture(name)).unwrap();
    let (speech, format) =
        (runtime()?.open(fixture("speech.cact"))?, PcmFormat::default().sample_rate(48000).channels(2));
    let (pcm, options) = (bytes("speech.pcm"), SpeechOptions::default());
    assert!(speech.transcribe(Audio::Pcm(&pcm, &format), &options)?.text.contains("confused complaint"));
    assert!((speech.captioner(&options.step(15.0))?.feed_pcm(&pcm[..192_000], &format)?.audio_time - 1.0).abs() < 0.01);

    let model = runtime()?.open(fixture("vision.cact"))?;
    let ask = |image| {
        let request = Request::chat([Message::user(vec![image, Part::text("What?")])]).max_tokens(4).temperature(0.0);
        model.session()?.complete(&request).map(|completion| completion.confidence.unwrap())
    };
    assert_eq!(
        ask(Part::image(&bytes("picture.png")))?,
        ask(Part::pixels(&bytes("picture.rgb"), "rgb", 20, 10).rotation(90))?
    );
    assert!(ask(Part::recording(&[0; 6], &format)).unwrap_err().to_string().contains("6 bytes"));
    Ok(())
}

#[test]
fn a_model_is_described_and_trimmed() -> Result<()> {
    assert!(runtime()?.backends()?.iter().any(|backend| backend.name == "reference" && backend.available));
    let runtime = runtime()?;
    let model = runtime.open(fixture("language.cact"))?;
    let (mut session, request) = (model.session()?, Request::prompt("1, 2, 3,").max_tokens(1));
    session.complete(&request)?;
    runtime.trim(true)?;
    assert_eq!(session.complete(&request)?.cached_tokens, 0);
    assert_eq!(model.tokenize("Hello world")?, [19556, 905]);
    assert_eq!((&model.inspect()?["family"], &model.plan()?["decode"][1]["layer"]), (&json!("llama"), &json!("0")));
    Ok(())
}
