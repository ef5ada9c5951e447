// What a browser finds in each figure: its texts, those that leave it or touch each other, and lines without a key.
figures => figures.map(figure => {
  const svg = figure.querySelector("svg");
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].filter(text => text.textContent.trim());
  const boxes = texts.map(text => text.getBoundingClientRect());
  // A box also holds the blank above and below its letters.
  const slack = 1.5;
  const touch = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - slack && b.top < a.bottom - slack;
  const faults = [];
  const data = [...svg.querySelectorAll(".data > *")];
  const marks = data.filter(shape => shape.getAttribute("d") !== "").map(shape => shape.getBoundingClientRect());
  // A heading's band covers the lines that pass behind it.
  const isHeading = text => text.previousElementSibling?.tagName === "rect";
  texts.forEach((text, index) => {
    const box = boxes[index];
    if (box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom)
      faults.push(`outside: ${text.textContent}`);
    if (!isHeading(text) && marks.some(mark => touch(box, mark)))
      faults.push(`over the data: ${text.textContent}`);
    for (let other = 0; other < index; other++)
      if (touch(box, boxes[other])) faults.push(`overlap: ${text.textContent} | ${texts[other].textContent}`);
  });

  const keys = [...svg.querySelectorAll(".keys > :not(text)")];
  for (const line of data.filter(shape => shape.tagName === "path"))
    for (const trait of ["stroke", "stroke-dasharray"])
      if (!keys.some(key => key.getAttribute(trait) === line.getAttribute(trait)))
        faults.push(`no key for the ${trait} ${line.getAttribute(trait)}`);

  const scale = frame.width / svg.viewBox.baseVal.width;
  return {
    name: figure.id,
    faults,
    texts: texts.map(text => text.textContent),
    fontSize: scale * parseFloat(getComputedStyle(texts[0]).fontSize),
  };
})
