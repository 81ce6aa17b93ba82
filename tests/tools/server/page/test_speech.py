"""The speech view: recordings, live captions and summaries."""

import itertools
import re
import subprocess

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.extended

WORDS = re.compile("complaint against the wizard", re.IGNORECASE)
# Keeps the microphone's tracks where a test can see whether they are live.
WATCH_MICROPHONE = """{
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    window.tracks = [];
    navigator.mediaDevices.getUserMedia = async (wishes) => {
        const media = await open(wishes);
        tracks.push(...media.getTracks());
        return media;
    };
}"""


@pytest.fixture
def record(tool, sentence, tmp_path):
    """Makes a recording from the sentence, with these options of ffmpeg."""

    def make(name, *options):
        subprocess.run([tool("ffmpeg"), "-v", "error", "-i", sentence, *options, tmp_path / name], check=True)
        return tmp_path / name

    return make


def save(user, form):
    with user.page.expect_download() as download:
        user.button(f"Save as {form}").click()
    return download.value.suggested_filename, download.value.path().read_text()


def test_dropped_files_become_transcripts_that_are_kept(user, media_server, record, nopal):
    page = user.visit(media_server, "speech")
    user.inspect("speech-empty")
    assert {"English", "German", "Javanese", "Cantonese"} <= set(
        names := page.locator("#language option").all_inner_texts()
    )
    assert min(map(len, names)) > 2 and len(names) == 101
    page.get_by_label("Language").select_option(label="English")
    user.go_to("Backends")
    user.drop(record("first.flac"), nopal.write("broken.mp3", "no audio"), record("second.wav"))
    expect(page.get_by_role("link", name="Open second.wav")).to_be_visible()
    expect(page.locator("#recordings .error p")).to_have_text("It is not a recording that can be read.")
    user.drop(nopal.write("notes.txt", "no audio"))
    expect(user.problem).to_contain_text("not notes.txt")
    expect(page.locator("#transcript-title")).to_have_text("first.flac")
    expect(page.locator("#segments")).to_contain_text(WORDS)
    user.inspect("speech-files")

    page.reload()
    expect(page.locator("#segments")).to_contain_text(WORDS)
    expect(page.locator("#transcript .facts")).to_contain_text(re.compile("On device.*× real time"))
    expect(page.get_by_label("Language")).to_have_value("en")
    transcripts = user.open_list("Transcripts")
    expect(transcripts.get_by_role("link")).to_have_text(["second.wav", "first.flac"])
    expect(transcripts).to_contain_text("stored in this browser")


def test_a_transcript_is_copied_and_saved_with_its_speakers(user, media_server, record, nopal, whisper_tiny):
    call = record("call.wav", "-af", "pan=stereo|c0=c0|c1=c0,adelay=0|6000,apad=pad_dur=1")
    page = user.visit(media_server, "speech")
    page.get_by_label("speakers apart").check()
    with page.expect_file_chooser() as chooser:
        user.button("Choose files").click()
    chooser.value.set_files([call, record("mono.wav")])
    expect(page.locator("#recordings .error p")).to_contain_text("only one channel")
    expect(page.locator("#segments strong")).to_have_text(["Speaker 1", "Speaker 2"])
    user.inspect("speech-speakers")
    for form, extension in [("text", "txt"), ("SRT", "srt"), ("VTT", "vtt")]:
        name, text = save(user, form)
        assert name == f"call.{extension}" and "Speaker 2" in text
        assert text == nopal.run("transcribe", whisper_tiny, call, "--speakers", "--format", extension, "--threads", 1)
    assert user.copy("Copy the transcript") == save(user, "text")[1]


def test_a_transcription_shows_its_progress_and_stops(user, media_server, record):
    page = user.visit(media_server, "speech")
    page.locator("#audio-file").set_input_files(record("hour.flac", "-af", "apad=pad_dur=1,aloop=600:94400"))
    expect(page.locator("#segments")).to_contain_text(WORDS)
    user.wait_until(lambda: 0 < page.get_by_role("progressbar").evaluate("bar => bar.value") < 1)
    expect(page.locator("#recordings")).to_contain_text(re.compile(r"\d\d:\d\d of 59:"))
    user.inspect("speech-progress")
    user.button("Stop hour.flac").click()
    expect(page.locator("#transcript-outcome")).to_contain_text(re.compile("You stopped it.*On device"))
    expect(page.locator("#segments")).to_contain_text(WORDS)
    media_server.await_load(0)


def test_captions_from_the_microphone(user, media_server):
    page = user.visit(media_server, "speech")
    page.get_by_label("Language").select_option("en")
    user.button("Start captions").dblclick()
    expect(page.locator("#segments")).to_contain_text(WORDS)
    user.button("Stop captions").click()
    expect(page.locator("#transcript .facts")).to_contain_text("On device")
    assert len(WORDS.findall(page.locator("#transcript").inner_text())) == 1
    assert media_server.metric("nopal_caption_streams") == 0
    assert re.match(r"1\n00:00:0[01],\d+ --> ", save(user, "SRT")[1])

    with page.expect_response("**/nopal/captions/*"):
        user.button("Start captions").click()
    expect(user.open_list("Transcripts").get_by_role("link")).to_have_count(2)
    page.goto(f"{media_server.url}/health")
    # Sooner than the minute after which the server ends a silent stream itself.
    user.wait_until(lambda: media_server.metric("nopal_caption_streams") == 0, seconds=30)


def test_the_microphone_shows_everywhere_and_closes_before_the_server_answers(user, media_server):
    numbers, held = itertools.count(), []

    def answer(route):
        if (number := next(numbers)) >= 30:
            return held.append(route)
        word = {"start": number, "end": number + 1, "text": f" Sentence {number}."}
        route.fulfill(json={"words": [word], "segments": [word | {"words": [word]}], "gaps": [], "pending": " And"})

    user.page.add_init_script(WATCH_MICROPHONE)
    page = user.visit(media_server, "speech")
    page.route("**/nopal/captions", lambda route: route.fulfill(json={"id": "slow"}))
    page.route("**/nopal/captions/slow", answer)
    user.button("Start captions").click()
    user.wait_until(lambda: held)
    expect(page.get_by_text("Sentence 29.")).to_be_in_viewport()
    user.follows(page.get_by_role("log", name="Transcript"))
    user.inspect("speech-captions")
    for view in ["Chat", "Backends", "Models"]:
        user.go_to(view)
        expect(page.get_by_text("The microphone is on")).to_be_in_viewport()
    assert page.evaluate("tracks.map((track) => track.readyState)") == ["live"]
    user.button("Turn off").click()
    assert page.evaluate("tracks.map((track) => track.readyState)") == ["ended"]
    expect(page.get_by_text("The microphone is on")).to_be_hidden()

    held[0].abort()
    user.go_to("Speech")
    expect(page.locator("#transcript-outcome")).to_contain_text("cannot be reached")
    expect(page.locator("#segments .segment")).to_have_count(30)


def test_a_blocked_microphone(user, media_server):
    page = user.visit(media_server, "speech")
    page.context.clear_permissions()
    page.context.grant_permissions([])
    user.button("Start captions").click()
    expect(user.problem).to_contain_text("The microphone is blocked")
    expect(user.button("Start captions")).to_be_visible()


def test_a_summary_that_is_stopped_cut_or_whole(user, serve, whisper_tiny, scripted, tiny, sentence):
    def summarise(model):
        user.go_to("Chat")
        page.get_by_label("Chat model").select_option(model)
        user.go_to("Speech")
        user.button("Summarise").click()

    def lengthen(route):
        request = route.request.post_data_json
        route.continue_(post_data=request | {"segments": request["segments"] * 5000})

    whole, cut = (
        scripted(['["He began a', ' confused complaint"]']),
        scripted(["They met.", " And then"], then=" And then"),
    )
    server = serve(f"whisper={whisper_tiny}", f"tiny={tiny}", f"whole={whole}", f"cut={cut}")
    page = user.visit(server, "speech")
    user.drop(sentence)
    expect(page.locator("#transcript .facts")).to_be_visible()
    summary = page.locator("#summary")
    page.route("**/audio/notes", lengthen, times=1)
    summarise("tiny")
    user.wait_until(lambda: server.metric("nopal_requests_running") == 1)
    user.button("Stop").click()
    expect(summary).to_contain_text(re.compile(r"You stopped it.*On device.*(\d tokens/s|worked for \d)"))
    server.await_load(0)

    summarise("cut")
    expect(summary).to_contain_text(re.compile(r"They met\..*cut off.*On device.*\d tokens/s"))
    summarise("whole")
    expect(summary).to_contain_text(re.compile(r"Decisions00:00He began.*On device.*\d tokens/s"))
    expect(summary).not_to_contain_text("cut off")
    expect(summary).to_be_in_viewport()
    user.inspect("speech-summary")
    assert "Decisions:" in save(user, "text")[1]
    page.reload()
    expect(summary).to_contain_text("Decisions")
