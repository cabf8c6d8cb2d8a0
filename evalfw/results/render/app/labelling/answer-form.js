// The buttons for an answer, and the field for a note. `onAnswer` is given the label and the note.
// With `own`, a label that is there already, its answer is shown as chosen, and its note can be saved alone.
function answerForm({ choices, own, note = own?.note, showsKeys = true, onAnswer }) {
  const noteField = el("textarea", { class: "note-field", rows: 1, "aria-label": "Note", placeholder: showsKeys ? "Note (n)" : "Note", onkeydown: leaveOnEnter });
  const answers = [...choices, { name: null, key: "s" }];
  const buttons = answers.map(({ name, key }) =>
    el(
      "button",
      { "aria-pressed": own && String(own.label === name), onclick: () => give(name) },
      showsKeys && key !== name && keyCap(key),
      name ?? "Cannot tell",
    ),
  );
  noteField.defaultValue = own?.note ?? "";
  noteField.value = note ?? "";

  // An empty note deletes one that was there.
  const give = (label) => onAnswer(label, noteField.value.trim() || (own?.note ? "" : null));

  // Enter also picks a word in a Chinese input method, where Safari marks it only by the code 229.
  function leaveOnEnter(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    noteField.blur();
    if (own) give(own.label);
  }

  const saveNote = own && el("button", { onclick: () => give(own.label) }, "Save note");
  return {
    element: el("div", { class: "answer-form" }, el("div", { class: "choices" }, buttons), el("div", { class: "note-row" }, noteField, saveNote)),
    keys: { ...Object.fromEntries(answers.map(({ key }, place) => [key, () => buttons[place].click()])), n: () => noteField.focus() },
    enable: (isEnabled) => buttons.forEach((button) => (button.disabled = !isEnabled)),
    note: () => noteField.value,
  };
}

addEventListener("beforeunload", (event) => {
  const isTyped = (field) => field.value.trim() !== field.defaultValue.trim();
  if ([...document.querySelectorAll(".note-field")].some(isTyped)) event.preventDefault();
});
