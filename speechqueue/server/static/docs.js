// Swagger UI, in the same light or dark as the other pages.

const dark = matchMedia("(prefers-color-scheme: dark)");
const follow = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", follow);
follow();

// The extensions of audio that has no header, which a browser cannot play, and of the rest.
const RAW = {
  "audio/basic": "ulaw",
  "audio/x-alaw-basic": "alaw",
  "audio/g722": "g722",
  "audio/x-sln16": "sln16",
  "audio/pcm": "pcm",
};
const PLAYABLE = {
  "audio/wav": "wav",
  "audio/flac": "flac",
  "audio/mpeg": "mp3",
  "audio/ogg": "opus",
  "audio/aac": "aac",
  "audio/mp4": "m4b",
};

// Swagger UI's own player asks the address again: with GET, without the token, and only once.
// This one plays the bytes of the answer.
function withAudio(Original, { React }) {
  const element = React.createElement;

  function Audio({ content, contentType }) {
    const source = React.useMemo(() => URL.createObjectURL(content), [content]);
    React.useEffect(() => () => URL.revokeObjectURL(source), [source]);
    const download = `audio.${PLAYABLE[contentType] ?? RAW[contentType]}`;
    return element(
      "div",
      { className: "row" },
      contentType in PLAYABLE && element("audio", { controls: true, src: source }),
      element("a", { href: source, download }, `Download ${download}`),
    );
  }

  return (props) => element(props.contentType?.startsWith("audio/") ? Audio : Original, props);
}

SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#swagger",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  plugins: [() => ({ wrapComponents: { responseBody: withAudio } })],
});
